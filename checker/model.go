package checker

import (
	"errors"
	"slices"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// CheckModel is [Check] for the variables that f reads through r. It gives f other values in their place, and never
// changes them. The batch is not checked, but is widened along with the variables: a float32 model is checked in double
// precision if its float data come through the batch, and in float32 if f has captured them.
func CheckModel(f func(r tensor.Reader, batch ...*tensor.Tensor) *tensor.Tensor, batch []*tensor.Tensor, opts ...Option) (*Report, error) {
	r, err := checkModel(f, batch, opts)
	return r, failure("CheckModel", err)
}

type objective = func(r tensor.Reader, batch ...*tensor.Tensor) *tensor.Tensor

func checkModel(f objective, batch []*tensor.Tensor, opts []Option) (*Report, error) {
	session, err := newSession(opts)
	if err != nil {
		return nil, err
	}
	if f == nil {
		return nil, errNilFunction
	}
	variables, err := session.variablesOf(f, batch)
	if err != nil {
		return nil, err
	}
	var inputs []*tensor.Tensor
	for _, v := range variables {
		inputs = append(inputs, v.Value())
	}
	n := len(variables)
	s, err := newSubject(session, func(inputs []*tensor.Tensor) []*tensor.Tensor {
		return []*tensor.Tensor{f(substitution{variables, inputs}, inputs[n:]...)}
	}, append(inputs, batch...))
	if err != nil {
		return nil, err
	}
	for i := range batch {
		s.fixed[n+i] = true
	}
	r, err := s.checkWidest()
	if err == nil {
		r.Variables = variables
	}
	return r, err
}

// variablesOf runs f on a tape, and returns the trainable variables that it reads. The query is for the tape's own errors,
// such as that of a variable that is also used as a constant.
func (s *session) variablesOf(f objective, batch []*tensor.Tensor) (variables []*tensor.Variable, err error) {
	tp := s.newTape()
	defer tp.Close()
	var target *tensor.Tensor
	s.evaluations++
	if err := protect(func() { target = f(tp, slices.Clone(batch)...) }); err != nil {
		return nil, err
	}
	if variables = tp.Variables(); len(variables) == 0 {
		return nil, errors.New("there is nothing to differentiate: the function read no float or complex variable through its reader")
	}
	if panicked := protect(func() { _, err = tp.VariableGradients(target) }); panicked != nil {
		return nil, panicked
	}
	return variables, err
}

// A substitution reads given values in the place of variables.
type substitution struct {
	variables []*tensor.Variable
	values    []*tensor.Tensor
}

func (s substitution) Read(v *tensor.Variable) *tensor.Tensor {
	if i := slices.Index(s.variables, v); i >= 0 {
		return s.values[i]
	}
	if v.DType().IsTrainable() {
		panic(engine.Errorf("Read", "the function read a variable that it did not read at first; make its variables outside it"))
	}
	return v.Value()
}
