// Package checker tests gradients against finite differences, and names the op whose rule is wrong.
//
//	checker.Assert(t, ops.MatMul, []*tensor.Tensor{a, b}, checker.Order(2))
//
// There is no step size or tolerance to tune. The checker measures the error of its own differences and judges against
// that. Where they cannot decide, as at a corner, the verdict is [Inconclusive] and the report says why.
package checker

import (
	"fmt"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// A Func is a function of tensors that can be checked. It is called many times, on the caller's goroutine, and must give
// the same outputs for the same inputs.
type Func = tape.Func

// Check compares the gradients of f at the given inputs with finite differences. Integer and bool inputs are passed
// through. The others are widened to double precision, unless f then fails.
//
// A wrong gradient is a verdict, not an error. It is an error if f or a rule panics, if a rule is missing or returns the
// wrong shape, or if no input or no output is float or complex.
func Check[F Func](f F, inputs []*tensor.Tensor, opts ...Option) (*Report, error) {
	s, err := prepare(f, inputs, opts)
	if err != nil {
		return nil, failure("Check", err)
	}
	r, err := s.checkWidest()
	return r, failure("Check", err)
}

func prepare[F Func](f F, inputs []*tensor.Tensor, opts []Option) (*subject, error) {
	s, err := newSession(opts)
	if err != nil {
		return nil, err
	}
	return newSubject(s, func(in ...*tensor.Tensor) []*tensor.Tensor { return engine.Invoke("call", f, in) }, inputs)
}

func (s *subject) checkWidest() (r *Report, err error) {
	err = s.widest(func(widened *subject) (err error) {
		if r, err = widened.check(); err == nil {
			r.inputs = len(s.inputs)
		}
		return err
	})
	return r, err
}

// failure names the function in which an error arose, if there is one.
func failure(function string, err error) error {
	if err == nil {
		return nil
	}
	return &tensor.Error{Op: function, Err: err}
}

func atOrder(order int, err error) error {
	if order == 1 {
		return err
	}
	return fmt.Errorf("at order %d: %w", order, err)
}
