package checker

import (
	"errors"
	"slices"

	"github.com/gradtape/gradtape/tensor"
)

// CheckSlice is [Check] for a gradient written by hand, with no tape. The two functions have the form of gonum's
// optimize.Problem: gradient is given zeros, and stores the gradient at x in them. Each is given a copy of x.
// It is an error to ask for a higher [Order] or for [ForwardMode].
func CheckSlice(f func(x []float64) float64, gradient func(grad, x []float64), x []float64, opts ...Option) (*Report, error) {
	r, err := checkSlice(f, gradient, x, opts)
	return r, failure("CheckSlice", err)
}

func checkSlice(f func([]float64) float64, gradient func(grad, x []float64), x []float64, opts []Option) (*Report, error) {
	s, err := newSession(opts)
	switch {
	case err != nil:
		return nil, err
	case f == nil || gradient == nil:
		return nil, errNilFunction
	case s.order > 1 || s.forward:
		return nil, errors.New("a gradient on slices has only a first order, in reverse mode")
	}
	sub := &subject{session: s, inputs: []*tensor.Tensor{tensor.Vector(x...)}, fixed: []bool{false},
		f: func(inputs ...*tensor.Tensor) []*tensor.Tensor {
			return []*tensor.Tensor{tensor.Scalar(f(flatten(inputs...)))}
		}}
	field, _, err := sub.field()
	if err != nil {
		return nil, err
	}
	grad := make([]float64, len(x))
	if err := protect(func() { gradient(grad, slices.Clone(x)) }); err != nil {
		return nil, err
	}
	var noise norm
	noise.add(field.outputs[0])
	for i, g := range grad {
		noise.add(g * x[i])
	}
	c := newComparison(field, answer{seed: []float64{1}, gradients: [][]float64{grad}, noise: field.epsilon * noise.value()}, s.random)
	c.run(s.everyElement)
	if err := s.ctx.Err(); err != nil {
		return nil, err
	}
	return c.report(s), nil
}
