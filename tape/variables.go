package tape

import (
	"fmt"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// variables is what a tape knows of variables: those that it has read, and those that it has met as constants.
type variables struct {
	sources map[*storage.Cell]*tensor.Tensor
	order   []*storage.Cell  // by first read
	direct  *storage.ReadSet // those read through no other reader

	constants map[*storage.Cell]bool    // met through Value
	strangers map[*storage.ReadSet]bool // met through a later tape that is not Within this one
	lastMet   *storage.Origin
}

func (v *variables) readDirectly(cell *storage.Cell, level *engine.Level) *tensor.Tensor {
	if v.direct == nil {
		v.direct = storage.NewReadSet(&level.Level)
	}
	return engine.Tensor(v.direct.Read(cell))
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
	if r := origin.Reads; r != nil && (r.Level.Inside(&level.Level) || v.direct != nil && r != v.direct && !r.Level.Closed()) {
		put(&v.strangers, r, true)
	}
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// checkWhole returns an error if a source is a variable that has also been met as a constant.
func (v *variables) checkWhole(sources []*tensor.Tensor) error {
	if v.constants == nil && v.strangers == nil {
		return nil
	}
	causes := map[*tensor.Tensor]string{}
	for reads := range v.strangers {
		for _, cell := range reads.Cells() {
			causes[v.sources[cell]] = "through another tape; make the inner tape with tape.Within(outer)"
		}
	}
	for cell := range v.constants {
		causes[v.sources[cell]] = "through Value; read it with Tape.Read there too"
	}
	for i, source := range sources {
		if cause, found := causes[source]; found {
			return fmt.Errorf("part of the gradient of source %d (%v %v) would be lost: its variable was also used as a constant, "+
				"%s, or pass that value through ops.StopGradient if it is meant", i, source.DType(), source.Shape(), cause)
		}
	}
	return nil
}
