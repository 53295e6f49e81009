package train_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// This fits a line to three points.
func ExampleTrainer_Step() {
	line := nn.NewLinear(tensor.NewGenerator(1), 1, 1)
	trainer := train.New(line, optim.New(nn.VariablesOf(line), optim.SGD{Rate: 0.2}), nil)
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return nn.MeanSquaredError(line.Forward(p, batch[0]), batch[1])
	}
	x, y := tensor.New([]float32{-1, 0, 1}, 3, 1), tensor.New([]float32{-1, 1, 3}, 3, 1)
	for range 50 {
		if _, err := trainer.Step(objective, x, y); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("y = %.3f x + %.3f\n", line.Weight.Value().Item(), line.Bias.Value().Item())
	// Output: y = 2.000 x + 1.000
}

// This learns whether two numbers have the same sign.
func ExampleTrainer_Fit() {
	g := tensor.NewGenerator(1)
	points := g.Normal(tensor.Float32, 0, 1, 500, 2)
	all, err := data.NewSet(points, ops.Cast(ops.Greater(ops.Prod(points, 1), 0), tensor.Int64))
	if err != nil {
		log.Fatal(err)
	}
	training, validation := all.Split(0.2, 1)

	net := nn.Sequential{nn.NewLinear(g, 2, 16), nn.Func(ops.Relu), nn.NewLinear(g, 16, 2)}
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		logits := net.Forward(p, batch[0])
		p.Report("accuracy", nn.Accuracy(logits, batch[1]))
		return nn.CrossEntropy(logits, batch[1])
	}
	trainer := train.New(net, optim.New(nn.VariablesOf(net), optim.Adam{Rate: 0.03}), g)
	history, err := trainer.Fit(context.Background(), objective, training, train.FitOptions{
		Epochs: 20, BatchSize: 32, Validation: validation, Patience: 5, KeepBest: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	best, _ := history.Best()
	fmt.Println(best.Validation["accuracy"] > 0.95)
	// Output: true
}
