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

// upstream returns the complete gradient of an output of the running op, or nil if it has none.
func (s *sweep) upstream(y *engine.Arg, rule *engine.Rule) *tensor.Tensor {
	if y.ID == constant {
		return nil
	}
	g := s.box(y.ID).sum
	switch {
	case g == nil || y.Shape.Size <= 1 && !s.scratch.InUse():
		return g
	case rule.Builtin && s.unrecorded(s.frame.In) && s.unrecorded(s.frame.Out):
		if rule.InPlace && !s.slots[y.ID].source {
			s.scratch.Offer(engine.Header(g))
		}
		return engine.Tensor(s.scratch.Import(engine.Header(g)))
	}
	return s.export(g)
}

// add adds g, which is held, to a tensor's gradient.
func (s *sweep) add(id int32, g *tensor.Tensor) {
	slot := s.box(id)
	if slot.sum == nil {
		slot.sum = g
		return
	}
	sum := slot.sum
	switch {
	case engine.Header(g).Shape.Size <= 1 && !s.scratch.InUse():
		slot.sum = ops.Add(sum, g)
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
	h.SetOrigin(h.Origin.Join(engine.Header(g).Origin))
	return true
}

// takePieces files the pieces that the running rule has given.
func (s *sweep) takePieces() {
	f := &s.frame
	for _, p := range f.Pieces {
		s.hold(p.Values)
		id := f.In[p.Input].ID
		put(&s.pieces, id, append(s.pieces[id], p))
		s.slots[id].inPieces = true
	}
	clear(f.Pieces)
	f.Pieces = f.Pieces[:0]
}

// assemble adds a tensor's pieces to its gradient, once the last has come.
func (s *sweep) assemble(id int32, shape *storage.Shape) {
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
	if s.scratch.InUse() && g != nil {
		s.scratch.Hold(engine.Header(g))
	}
}

func (s *sweep) drop(g *tensor.Tensor) {
	if s.scratch.InUse() && g != nil {
		s.scratch.Drop(engine.Header(g))
	}
}
