// Pinn trains a network to solve a differential equation, with no data: the loss is the equation's residual, which takes
// the network's own second derivative. The equation is a damped oscillator's,
//
//	u″ + 2δu′ + ω²u = 0,  u(0) = 1,  u′(0) = 0,
//
// and the network is scored against its exact solution.
//
//	go run ./examples/pinn
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

const (
	delta, omega = 0.5, 3.0
	duration     = 3.0
)

func exact(t float64) float64 {
	w := math.Sqrt(omega*omega - delta*delta)
	return math.Exp(-delta*t) * (math.Cos(w*t) + delta/w*math.Sin(w*t))
}

// Solution is a network of time.
type Solution struct{ Net nn.Sequential }

// Forward maps times [batch, 1] to u [batch, 1]. The form 1 + tanh²(t)·net(t) meets both initial conditions exactly.
func (s Solution) Forward(p *nn.Pass, t *tensor.Tensor) *tensor.Tensor {
	return ops.Add(1, ops.Mul(ops.Square(ops.Tanh(t)), s.Net.Forward(p, ops.Sub(t, duration/2))))
}

// residual is the objective. Each u depends on its own t alone, so the gradient of their sum is each one's derivative.
// The pass's tape is outside Grad's, and follows both derivatives back to the weights.
func (s Solution) residual(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
	t := batch[0]
	u := func(t *tensor.Tensor) *tensor.Tensor { return s.Forward(p, t) }
	speed := tape.Grad(u)
	acceleration := tape.Grad(speed)
	return ops.Mean(ops.Square(ops.Add(acceleration(t), ops.Add(ops.Mul(2*delta, speed(t)), ops.Mul(omega*omega, u(t))))))
}

func solve(steps int, progress io.Writer) (Solution, error) {
	g := tensor.NewGenerator(1)
	s := Solution{nn.Sequential{
		nn.NewLinear(g, 1, 24), nn.Func(ops.Tanh), nn.NewLinear(g, 24, 24), nn.Func(ops.Tanh), nn.NewLinear(g, 24, 1),
	}}
	trainer := train.New(s, optim.New(nn.VariablesOf(s), optim.Adam{Rate: 0.02}, optim.Scheduled(optim.Cosine(steps, 0))), g)
	for step := range steps {
		loss, err := trainer.Step(s.residual, g.Uniform(tensor.Float32, 0, duration, 48, 1))
		if err != nil {
			return s, err
		}
		if step%(steps/5) == 0 {
			fmt.Fprintf(progress, "step %4d  residual %.2e\n", step, loss)
		}
	}
	return s, nil
}

// largestError compares s with the exact solution, on a grid that training never saw.
func largestError(s Solution) float64 {
	t, largest := ops.Reshape(tensor.Linspace(tensor.Float32, 0, duration, 301), -1, 1), 0.0
	for i, u := range tensor.Values[float64](s.Forward(nn.NewPass(nn.PassOptions{}), t)) {
		largest = max(largest, math.Abs(u-exact(t.At(i, 0))))
	}
	return largest
}

func main() {
	s, err := solve(3000, os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("largest error against the exact solution: %.4f\n", largestError(s))
}
