package tape

import (
	"errors"
	"fmt"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Variables returns the float and complex variables that the tape has read, in the order of their first reads. A closed
// tape has none.
func (t *Tape) Variables() []*tensor.Variable {
	t.mu.Lock()
	defer t.mu.Unlock()
	variables := make([]*tensor.Variable, len(t.variables.order))
	for i, cell := range t.variables.order {
		variables[i] = engine.Variable(cell)
	}
	return variables
}

// VariableGradients is [Tape.Gradient] with respect to variables that the tape has read, at the values that it read.
// [Tape.Variables] lists them all.
func (t *Tape) VariableGradients(target *tensor.Tensor, variables ...*tensor.Variable) ([]*tensor.Tensor, error) {
	sources, err := t.sourcesOf(variables)
	if err != nil {
		return nil, &tensor.Error{Op: "Gradient", Err: err}
	}
	return t.Gradient(target, sources...)
}

func (t *Tape) sourcesOf(variables []*tensor.Variable) ([]*tensor.Tensor, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.log == nil:
		return nil, t.whyClosed()
	case len(variables) == 0:
		return nil, errors.New("no variable is named; Tape.Variables lists those that were read with Tape.Read")
	}
	sources := make([]*tensor.Tensor, len(variables))
	for i, v := range variables {
		var cell *storage.Cell
		if err := tensor.Try(func() { cell = engine.Cell("VariableGradients", v) }); err != nil {
			return nil, err
		}
		if sources[i] = t.variables.sources[cell]; sources[i] == nil {
			return nil, fmt.Errorf("variable %d (%v %v) is not watched by this tape; it must be float or complex, and be read "+
				"with Tape.Read, not with Value", i, v.DType(), v.Shape())
		}
	}
	return sources, nil
}

// variables is what a tape knows of variables: those that it has read, and those that it has met as constants.
type variables struct {
	sources map[*storage.Cell]*tensor.Tensor
	order   []*storage.Cell  // by first read
	direct  *storage.ReadSet // those read through no other tape

	constants map[*storage.Cell]bool    // met through Value
	strangers map[*storage.ReadSet]bool // met through a tape that is not Within this one
	lastMet   *storage.Origin
}

// markDirect marks a variable's value, in a header that nobody has seen yet, so that other tapes know it when they meet it.
func (v *variables) markDirect(cell *storage.Cell, value *tensor.Tensor, level *engine.Level) {
	if v.direct == nil {
		v.direct = storage.NewReadSet(&level.Level)
	}
	engine.Header(value).SetOrigin(v.direct.Add(cell))
}

func (v *variables) add(cell *storage.Cell, source *tensor.Tensor) {
	put(&v.sources, cell, source)
	v.order = append(v.order, cell)
}

// meet notes the variables behind a constant. What came from an earlier tape that has closed, such as a recurrent state
// from the last step, is an honest constant.
func (v *variables) meet(origin *storage.Origin, level *engine.Level) {
	if origin == nil || origin == v.lastMet {
		return
	}
	v.lastMet = origin
	for cell := range origin.Constants() {
		put(&v.constants, cell, true)
	}
	if r := origin.Reads; r != nil && r != v.direct && (r.Level.Inside(&level.Level) || !r.Level.Closed()) {
		put(&v.strangers, r, true)
	}
}

// meetCaptured notes the variables that a user's kernel has used besides its inputs.
func (v *variables) meetCaptured(c *engine.Call, out *engine.Tensors, level *engine.Level) {
	given := c.In.Origin()
	for i := range out.Len() {
		if origin := engine.Header(out.At(i)).Origin; given.Join(origin) != given {
			v.meet(origin, level)
		}
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// checkWhole returns an error if a source is a variable that has also been met as a constant.
func (v *variables) checkWhole(sources []*tensor.Tensor, level *engine.Level) error {
	if v.sources == nil || v.constants == nil && v.strangers == nil {
		return nil
	}
	causes := map[*tensor.Tensor]string{}
	for reads := range v.strangers {
		if v.direct == nil && level.Inside(reads.Level) {
			continue // an outer tape, which this one reads through
		}
		for _, cell := range reads.Cells() {
			causes[v.sources[cell]] = "through another tape; make the inner tape with tape.Within(outer)"
		}
	}
	for cell := range v.constants {
		causes[v.sources[cell]] = "through Value; read it with Tape.Read there too"
	}
	for i, source := range sources {
		if cause, found := causes[source]; found {
			reason := fmt.Sprintf("part of the gradient of source %d (%v %v) would be lost: its variable was also used as a constant, "+
				"%s, or pass that value through ops.StopGradient if it is meant", i, source.DType(), source.Shape(), cause)
			return &engine.SourceError{Source: i, Reason: reason}
		}
	}
	return nil
}
