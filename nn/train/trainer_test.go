package train_test

import (
	"testing"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dense(g *tensor.Generator, sizes ...int) nn.Sequential {
	var net nn.Sequential
	for i := range len(sizes) - 1 {
		net = append(net, nn.NewLinear(g, sizes[i], sizes[i+1]), nn.Func(ops.Tanh))
	}
	return net[:len(net)-1]
}

func adam(model any, g *tensor.Generator, opts ...optim.Option) *train.Trainer {
	return train.New(model, optim.New(nn.VariablesOf(model), optim.Adam{Rate: 0.01}, opts...), g)
}

func regression(net nn.Layer) train.Objective {
	return func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return nn.MeanSquaredError(net.Forward(p, batch[0]), batch[1])
	}
}

// waves returns inputs [rows, 2] and a smooth function of them, [rows, 1].
func waves(g *tensor.Generator, rows int) (x, y *tensor.Tensor) {
	x = g.Uniform(tensor.Float32, -1, 1, rows, 2)
	return x, ops.Sin(ops.Mul(ops.Sum(x, 1, ops.KeepDims), 2))
}

func TestStepLearns(t *testing.T) {
	g := tensor.NewGenerator(1)
	net := dense(g, 2, 16, 1)
	x, y := waves(g, 32)
	trainer, loss := adam(net, nil), 0.0
	for range 400 {
		loss = must(trainer.Step(regression(net), x, y))
	}
	if loss > 0.005 {
		t.Errorf("the loss is still %v", loss)
	}
}

func BenchmarkStep(b *testing.B) {
	for name, sizes := range map[string][]int{"small": {2, 32, 32, 1}, "wide": {2, 512, 512, 1}} {
		b.Run(name, func(b *testing.B) {
			g := tensor.NewGenerator(1)
			net := dense(g, sizes...)
			x, y := waves(g, 32)
			trainer, objective := adam(net, nil), regression(net)
			b.ReportAllocs()
			for b.Loop() {
				must(trainer.Step(objective, x, y))
			}
		})
	}
}
