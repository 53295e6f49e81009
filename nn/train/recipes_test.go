package train_test

import (
	"testing"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/internal/nntest"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// These tests use the public API alone. Each has a model so small that its step can be worked out on paper.

// scale returns the layer y = w x.
func scale(w float64) *nn.Linear {
	return &nn.Linear{Weight: tensor.NewVariable(tensor.New([]float64{w}, 1, 1))}
}

func column(values ...float64) *tensor.Tensor { return tensor.New(values, len(values), 1) }

func TestGANStep(t *testing.T) {
	forger, critic := scale(2), scale(3)
	criticObjective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		fake := forger.Forward(p.Freeze(nn.VariablesOf(forger)), batch[0])
		return ops.Mean(ops.Sub(critic.Forward(p, fake), critic.Forward(p, batch[1])))
	}
	forgerObjective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return ops.Neg(ops.Mean(critic.Forward(p.Freeze(nn.VariablesOf(critic)), forger.Forward(p, batch[0]))))
	}
	noise, genuine := column(0, 2), column(5, 7)

	nntest.Must(sgd(critic, 0.5).Step(criticObjective, noise, genuine)) // the gradient is 2×1 - 6
	nntest.Near(t, "the critic", critic.Weight.Value(), column(5), 0)
	nntest.Near(t, "the forger", forger.Weight.Value(), column(2), 0)

	nntest.Must(sgd(forger, 0.5).Step(forgerObjective, noise)) // the gradient is -5×1
	nntest.Near(t, "the critic", critic.Weight.Value(), column(5), 0)
	nntest.Near(t, "the forger", forger.Weight.Value(), column(4.5), 0)
}

func TestGradientPenalty(t *testing.T) {
	layer := scale(3)
	critic := nn.Sequential{layer, nn.Func(ops.Square)}
	penalty := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		inner, tp := p.Record()
		x := tp.Watch(batch[0])
		slope := nntest.Must(tp.Gradient(critic.Forward(inner, x), x))[0]
		return ops.Mean(ops.Square(ops.Sub(ops.Norm(slope, 1), 1)))
	}
	// The slope is 2w²x, so the penalty is the mean of 17² and 35², and its gradient is that of 2×17×12 and 2×35×24.
	loss := nntest.Must(sgd(critic, 0.001).Step(penalty, column(1, 2)))
	nntest.Near(t, "the penalty", tensor.Scalar(loss), tensor.Scalar(757), 1e-14)
	nntest.Near(t, "the weight", layer.Weight.Value(), column(3-1.044), 1e-14)
}

func TestMetaLearningStep(t *testing.T) {
	net := scale(3)
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		inner, tp := p.Record()
		grads := nntest.Must(tp.Gradient(regression(net)(inner, batch[:2]...), inner.Read(net.Weight)))
		adapted := ops.Sub(p.Read(net.Weight), ops.Mul(grads[0], 0.125))
		return regression(net)(p.Substitute(map[*tensor.Variable]*tensor.Tensor{net.Weight: adapted}), batch[2:]...)
	}
	// The adapted weight is w - (w-1)/4 = 2.5, so the gradient is 2×(2.5×2-1)×2 × 3/4. The first order alone would give 16.
	nntest.Must(sgd(net, 0.125).Step(objective, column(1), column(1), column(2), column(1)))
	nntest.Near(t, "the weight", net.Weight.Value(), column(3-12*0.125), 0)
}

func TestTruncatedBackpropagation(t *testing.T) {
	build := func() *nn.LSTM {
		return nn.NewLSTM(tensor.NewGenerator(1), 2, 3, nn.RecurrentOptions{}, nn.DType(tensor.Float64))
	}
	chunks := ops.Split(tensor.NewGenerator(2).Normal(tensor.Float64, 0, 1, 2, 9, 2), 1, 3, 3, 3)

	net := build()
	var h, c *tensor.Tensor
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		outputs, lastH, lastC := net.Run(p, batch[0], h, c, nil)
		h, c = p.Keep(lastH), p.Keep(lastC)
		return ops.Sum(outputs)
	}
	trainer := sgd(net, 0.1)
	for _, chunk := range chunks {
		nntest.Must(trainer.Step(objective, chunk))
	}

	// The same with plain tapes, and no reuse.
	twin := build()
	var outputs, twinH, twinC *tensor.Tensor
	for _, chunk := range chunks {
		p, tp := nn.NewPass(nn.PassOptions{}).Record()
		outputs, twinH, twinC = twin.Run(p, chunk, twinH, twinC, nil)
		nntest.OK(t, optim.New(nn.VariablesOf(twin), optim.SGD{Rate: 0.1}).Minimize(tp, outputs))
	}
	nntest.Near(t, "the last state", c, twinC, 1e-14)
	nntest.AllNear(t, nn.VariablesOf(net).Values(), nn.VariablesOf(twin).Values(), 1e-14)
}
