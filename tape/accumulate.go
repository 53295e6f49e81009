package tape

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// upstream returns a tensor's complete gradient for a rule, or nil if it has none.
func (s *sweep) upstream(id int32, private bool) *tensor.Tensor {
	if id == constant || s.slots[id].sum == nil {
		return nil
	}
	if g := s.slots[id].sum; !private {
		return s.export(g)
	}
	return engine.Tensor(s.scratch.Import(engine.Header(s.slots[id].sum)))
}

// add adds g, which is held, to a tensor's gradient.
func (s *sweep) add(id int32, g *tensor.Tensor) {
	slot := &s.slots[id]
	if slot.sum == nil {
		slot.sum = g
		return
	}
	sum := slot.sum
	switch {
	case engine.Recorded(sum) || engine.Recorded(g):
		slot.sum = ops.Add(s.export(sum), s.export(g))
	case s.addInPlace(sum, g):
		s.drop(g)
	case s.addInPlace(g, sum):
		slot.sum = g
		s.drop(sum)
	default:
		slot.sum = ops.Add(engine.Tensor(s.scratch.Import(engine.Header(sum))), g)
		s.hold(slot.sum)
		s.drop(sum)
		s.drop(g)
	}
}

var addLoops = elementwise.Table(elementwise.Binary(kernel.Add[float32]), elementwise.Binary(kernel.Add[float64]))

func (s *sweep) addInPlace(sum, g *tensor.Tensor) bool {
	h := engine.Header(sum)
	if !s.scratch.Exclusive(h) || addLoops[h.Kind].Run == nil || h.Shape.Size == 0 {
		return false
	}
	engine.Check("Add", g)
	elementwise.Broadcast(&addLoops[h.Kind], h, h, engine.Header(g))
	h.Origin = h.Origin.Join(engine.Header(g).Origin)
	return true
}

// arrived counts off one use of a tensor. After the last, its pieces are put together.
func (s *sweep) arrived(id int32, shape *storage.Shape) {
	if s.slots[id].pending--; s.slots[id].pending > 0 || len(s.pieces) == 0 || s.pieces[id] == nil {
		return
	}
	pieces, recorded := s.pieces[id], false
	delete(s.pieces, id)
	for _, p := range pieces {
		recorded = recorded || engine.Recorded(p.Values) || p.Indices != nil && engine.Recorded(p.Indices)
	}
	for i := 0; recorded && i < len(pieces); i++ {
		pieces[i].Values = s.export(pieces[i].Values)
	}
	whole := backward.Assemble(shape.Dims, pieces)
	s.hold(whole)
	for _, p := range pieces {
		s.drop(p.Values)
	}
	s.add(id, whole)
}

func (s *sweep) export(g *tensor.Tensor) *tensor.Tensor {
	return engine.Tensor(s.scratch.Export(engine.Header(g)))
}

func (s *sweep) hold(g *tensor.Tensor) {
	if g != nil {
		s.scratch.Hold(engine.Header(g))
	}
}

func (s *sweep) drop(g *tensor.Tensor) {
	if g != nil {
		s.scratch.Drop(engine.Header(g))
	}
}
