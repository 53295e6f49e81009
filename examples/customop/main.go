// Customop defines an op that the library lacks, checks its rule, and trains a network with it.
//
// The op is the Snake activation, x + sin²(ax)/a, which suits periodic data (Ziyin, Hartwig and Ueda, 2020).
//
//	go run ./examples/customop
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/custom"
	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// The kernel works on Go slices. The rule is written with ops, so the op has derivatives of every order.
var snakeOp = custom.New("Snake",
	custom.Kernel(func(c *custom.Call[float64]) {
		a, y := c.Attrs().Float("frequency"), c.NewOutput(c.InputShape(0)...)
		for i, x := range c.Input(0) {
			y[i] = x + math.Pow(math.Sin(a*x), 2)/a
		}
	}),
	func(c *gradients.Context) []*tensor.Tensor {
		slope := ops.Add(1, ops.Sin(ops.Mul(2*c.Attrs().Float("frequency"), c.Input(0))))
		return []*tensor.Tensor{ops.Mul(c.Upstream(0), slope)}
	})

func snake(x *tensor.Tensor) *tensor.Tensor {
	return snakeOp.Run(attr.List{attr.Float("frequency", 2)}, x)[0]
}

// wave is what the network learns.
func wave(x *tensor.Tensor) *tensor.Tensor { return ops.Add(ops.Sin(ops.Mul(3, x)), ops.Mul(0.3, x)) }

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	g := tensor.NewGenerator(1)
	report, err := checker.Check(snake, []*tensor.Tensor{g.Normal(tensor.Float64, 0, 1, 10)}, checker.Order(2), checker.ForwardMode())
	if err != nil {
		return err
	}
	if report.Verdict != checker.Pass {
		return fmt.Errorf("the rule did not pass: %v", report)
	}
	fmt.Fprintln(out, "the rule passes, to the second order and in forward mode")

	net := nn.Sequential{nn.NewLinear(g, 1, 16), nn.Func(snake), nn.NewLinear(g, 16, 1)}
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return nn.MeanSquaredError(net.Forward(p, batch[0]), batch[1])
	}
	const steps = 1500
	trainer := train.New(net, optim.New(nn.VariablesOf(net), optim.Adam{Rate: 0.03}, optim.Scheduled(optim.Cosine(steps, 0))), g)
	for step := range steps {
		x := g.Uniform(tensor.Float32, -3, 3, 32, 1)
		loss, err := trainer.Step(objective, x, wave(x))
		if err != nil {
			return err
		}
		if step%300 == 0 {
			fmt.Fprintf(out, "step %4d  loss %.2e\n", step, loss)
		}
	}

	x := ops.Reshape(tensor.Linspace(tensor.Float32, -3, 3, 500), -1, 1)
	_, err = fmt.Fprintf(out, "test error (root mean square): %.4f\n", math.Sqrt(objective(nn.NewPass(nn.PassOptions{}), x, wave(x)).Item()))
	return err
}
