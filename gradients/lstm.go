package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var lstmRules = table{
	"LSTM": fused(inputs|outputs, func(c *Context) engine.Tensors {
		return backward.LSTMGrad(c.Upstream(0), c.Upstream(1), c.Upstream(2), c.Input(1), c.Input(2), c.Output(0), c.Output(3), c.optional(4))
	}, lstmFormula),
}

// An lstmStep is one step of an LSTM, as its gradient needs it.
type lstmStep struct {
	live           *tensor.Tensor // [batch, 1]: the sequences that have not ended; nil for all
	h, c           *tensor.Tensor // the state before
	i, f, g, o, tc *tensor.Tensor // the gates, and Tanh of the new c
}

// choose returns the rows of a whose sequences have not ended, and those of ended elsewhere.
func (s *lstmStep) choose(a, ended *tensor.Tensor) *tensor.Tensor {
	if s.live == nil {
		return a
	}
	return ops.Where(s.live, a, ended)
}

// lstmSteps runs an LSTM again in ordinary ops, because what its kernel saved has no derivative.
func lstmSteps(gates, weight, h, c, lengths *tensor.Tensor) []lstmStep {
	steps, n, zero := make([]lstmStep, gates.Dim(1)), h.Dim(1), ops.ScalarLike(h, 0)
	for t, z := range ops.Unstack(gates, 1) {
		s := &steps[t]
		if lengths != nil {
			s.live = ops.Less(t, ops.Cast(ops.ExpandDims(lengths, 1), tensor.Int64))
		}
		parts := ops.Split(ops.Add(s.choose(z, zero), ops.Linear(h, weight, nil)), 1, n, n, n, n)
		s.h, s.c = h, c
		s.i, s.f, s.g, s.o = ops.Sigmoid(parts[0]), ops.Sigmoid(parts[1]), ops.Tanh(parts[2]), ops.Sigmoid(parts[3])
		c = s.choose(ops.Add(ops.Mul(s.f, c), ops.Mul(s.i, s.g)), c)
		s.tc = ops.Tanh(c)
		h = s.choose(ops.Mul(s.o, s.tc), h)
	}
	return steps
}

func lstmFormula(c *Context) engine.Tensors {
	weight, dh, dc := c.Input(1), c.Upstream(1), c.Upstream(2)
	if c.x().Dim(1) == 0 {
		return engine.Several(c.zeros(0), c.zeros(1), dh, dc)
	}
	steps, upstreams := lstmSteps(c.x(), weight, c.Input(2), c.Input(3), c.optional(4)), ops.Unstack(c.g(), 1)
	dGates, before := make([]*tensor.Tensor, len(steps)), make([]*tensor.Tensor, len(steps))
	for t := len(steps) - 1; t >= 0; t-- {
		s := &steps[t]
		gh := ops.Add(dh, upstreams[t])
		gc := ops.Add(dc, backward.TanhGrad(chain(gh, s.o), s.tc))
		dz := s.choose(ops.Concat([]*tensor.Tensor{
			backward.SigmoidGrad(chain(gc, s.g), s.i),
			backward.SigmoidGrad(chain(gc, s.c), s.f),
			backward.TanhGrad(chain(gc, s.i), s.g),
			backward.SigmoidGrad(chain(gh, s.tc), s.o),
		}, 1), ops.ScalarLike(dh, 0))
		dh, dc = s.choose(ops.MatMul(dz, weight), dh), s.choose(chain(gc, s.f), dc)
		dGates[t], before[t] = dz, s.h
	}
	all := ops.Stack(dGates, 1)
	return engine.Several(all, product(rows(all), true, rows(ops.Stack(before, 1)), false), dh, dc)
}
