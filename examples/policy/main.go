// Policy learns to balance a pole on a cart, by the policy gradient (REINFORCE). It shows a model that gathers its own
// data: it acts with no tape, and then takes a step on a loss whose gradient is that of the expected reward.
//
//	go run ./examples/policy
package main

import (
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

const (
	episodes = 8   // for each update
	horizon  = 200 // moves in an episode, at most
	discount = 0.98
)

// A cart holds its position and speed, and its pole's angle and angular speed.
type cart [4]float64

// push moves the cart for 20 ms, with a force to the left (action 0) or to the right (1).
func (c cart) push(action int) cart {
	const gravity, mass, poleMass, halfPole, force, tick = 9.8, 1.1, 0.1, 0.5, 10, 0.02
	sin, cos := math.Sincos(c[2])
	drive := (force*float64(2*action-1) + poleMass*halfPole*c[3]*c[3]*sin) / mass
	turn := (gravity*sin - cos*drive) / (halfPole * (4.0/3 - poleMass*cos*cos/mass))
	return cart{c[0] + tick*c[1], c[1] + tick*(drive-poleMass*halfPole*turn*cos/mass), c[2] + tick*c[3], c[3] + tick*turn}
}

func (c cart) fallen() bool { return math.Abs(c[0]) > 2.4 || math.Abs(c[2]) > 0.21 }

// Agent maps a cart to a logit for each action.
type Agent struct{ Net nn.Sequential }

// play runs some episodes, and returns a row for each move: the cart, the action, and the discounted reward that followed.
// Every move earns 1.
func (a Agent) play(g *tensor.Generator) (carts, actions, returns *tensor.Tensor) {
	var (
		seen, earned []float64
		chosen       []int
	)
	p := nn.NewPass(nn.PassOptions{})
	for range episodes {
		c, moves := cart(tensor.Values[float64](g.Uniform(tensor.Float64, -0.05, 0.05, len(cart{})))), 0
		for ; moves < horizon && !c.fallen(); moves++ {
			action := int(ops.RandomCategorical(a.Net.Forward(p, tensor.Vector(c[:]...)), g.Key()).Item())
			seen, chosen = append(seen, c[:]...), append(chosen, action)
			c = c.push(action)
		}
		for ; moves > 0; moves-- {
			earned = append(earned, (1-math.Pow(discount, float64(moves)))/(1-discount))
		}
	}
	return tensor.New(seen, len(chosen), len(cart{})), tensor.Vector(chosen...), tensor.Vector(earned...)
}

// objective makes each action likelier in proportion to how far its return was above the mean. No gradient passes through
// the draw: the cross-entropy at an action is the negated logarithm of its probability.
func (a Agent) objective(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
	carts, actions, returns := batch[0], batch[1], batch[2]
	advantages := ops.DivNoNan(ops.Sub(returns, ops.Mean(returns)), ops.Std(returns))
	return ops.Mean(ops.Mul(advantages, ops.SparseSoftmaxCrossEntropy(a.Net.Forward(p, carts), actions)))
}

// learn returns the mean length of the episodes before each update.
func learn(seed uint64, updates int, progress io.Writer) (lengths []float64, err error) {
	g, double := tensor.NewGenerator(seed), nn.DType(tensor.Float64)
	a := Agent{nn.Sequential{nn.NewLinear(g, len(cart{}), 16, double), nn.Func(ops.Tanh), nn.NewLinear(g, 16, 2, double)}}
	trainer := train.New(a, optim.New(nn.VariablesOf(a), optim.Adam{Rate: 0.03}), nil)
	for update := range updates {
		carts, actions, returns := a.play(g)
		if _, err := trainer.Step(a.objective, carts, actions, returns); err != nil {
			return lengths, err
		}
		if lengths = append(lengths, float64(actions.Size())/episodes); update%5 == 0 {
			fmt.Fprintf(progress, "update %2d  the pole stood for %5.1f moves\n", update, lengths[update])
		}
	}
	return lengths, nil
}

func main() {
	lengths, err := learn(1, 50, os.Stdout)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("best: %.1f moves of %d\n", slices.Max(lengths), horizon)
}
