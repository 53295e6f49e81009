package tape

import (
	"context"
	"fmt"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A sweep is one backward pass. It runs the rule of each op on its path, the latest first. A tensor's gradient is complete
// when its count of pending uses reaches zero, and goes as soon as the op that made the tensor has had it.
//
// Built-in rules work in a scratch scope, whose buffers the sweep overwrites and recycles. A gradient is exported from
// there before a user or an outer recorder can see it.
type sweep struct {
	log     log
	owned   *log // the log of a one-shot tape, which the sweep uses up
	seeds   []seed
	sources []*tensor.Tensor
	ctx     context.Context // nil unless the query can be cancelled

	path    []int32 // entries, the latest first
	slots   []slot
	pieces  map[int32][]engine.Piece
	scratch storage.Scratch
	frame   engine.Frame // of the rule that is running

	formulas map[*engine.Op]*scalarRules
}

func (s *sweep) run() []*tensor.Tensor {
	for _, seed := range s.seeds {
		h := engine.Header(seed.target)
		if s.slots[h.ID].needed {
			s.add(h.ID, seed.value())
			s.slots[h.ID].pending--
		}
	}
	released := len(s.log.args)
	for _, i := range s.path {
		if s.ctx != nil && s.ctx.Err() != nil {
			s.frame.Op = nil
			panic(&tensor.Error{Op: "Gradient", Err: context.Cause(s.ctx)})
		}
		e := &s.log.entries[i]
		if end := e.first + int(e.inputs+e.outputs); s.owned != nil {
			for ; released > end; released-- { // the values saved by the op before, and by any that were passed over
				s.log.args[released-1].Value = nil
			}
		}
		if !s.scalarStep(e) {
			s.step(e)
		}
	}
	s.frame.Op = nil
	grads := make([]*tensor.Tensor, len(s.sources))
	for i, source := range s.sources {
		if slot := s.box(engine.Header(source).ID); slot.sum != nil {
			grads[i] = s.export(slot.sum)
		} else {
			h := engine.Header(source)
			grads[i] = engine.Zeros(h.Kind, h.Shape, s.frame.Scope)
		}
	}
	return grads
}

// step runs one op's rule, and hands its results on.
func (s *sweep) step(e *entry) {
	f := &s.frame
	f.Op, f.Attrs, f.TakesPieces = e.op, e.attrs, e.rule.Builtin
	f.In, f.Out = s.log.argsOf(e)
	f.Needs, f.Upstream = f.Needs[:0], f.Upstream[:0]
	for i := range f.In {
		f.Needs = append(f.Needs, f.In[i].ID != constant && s.slots[f.In[i].ID].needed)
	}
	for i := range f.Out {
		f.Upstream = append(f.Upstream, s.upstream(&f.Out[i], e.rule))
	}

	grads := e.rule.Gradient(f)
	checkGradients(f, grads)

	// Everything new is held before anything is dropped, because a result may share its upstream's buffer.
	for _, g := range grads {
		s.hold(g)
	}
	if len(f.Pieces) > 0 {
		s.takePieces()
	}
	for i := range f.Out {
		if id := f.Out[i].ID; id != constant && !s.slots[id].source {
			s.drop(s.slots[id].sum)
			s.slots[id].sum = nil
		}
		f.Upstream[i] = nil
	}
	s.scratch.Collect()
	for i, g := range grads {
		if i < len(f.Results) {
			f.Results[i] = nil
		}
		if !f.Needs[i] {
			s.drop(g)
			continue
		}
		if g != nil {
			s.add(f.In[i].ID, g)
		}
		slot := &s.slots[f.In[i].ID]
		if slot.pending--; slot.pending == 0 && slot.inPieces {
			s.assemble(f.In[i].ID, f.In[i].Shape)
		}
	}
}

// unrecorded reports whether no outer recorder watches the saved values of args, or their gradients.
func (s *sweep) unrecorded(args []engine.Arg) bool {
	for i := range args {
		if v := args[i].Value; v != nil && engine.Recorded(v) {
			return false
		}
		if id := args[i].ID; id != constant && s.slots[id].sum != nil && engine.Recorded(s.slots[id].sum) {
			return false
		}
	}
	return true
}

// checkGradients panics unless a rule has returned a fitting gradient for each input that needs one.
func checkGradients(f *engine.Frame, grads []*tensor.Tensor) {
	if len(grads) != len(f.In) {
		panic(engine.Errorf(f.Op.Name, "the rule returned %d gradients for %d inputs; return one for each, nil where none is needed",
			len(grads), len(f.In)))
	}
	for i, g := range grads {
		h, x := engine.Header(g), &f.In[i]
		switch {
		case !f.Needs[i], g == nil && len(f.Pieces) > 0:
		case g == nil:
			panic(engine.Errorf(f.Op.Name, "the rule returned nil for input %d, which needs a gradient; return zeros if that is meant", i))
		case h.Check() != nil:
			panic(engine.Errorf(f.Op.Name, "the rule's gradient for input %d: %w", i, h.Check()))
		case h.Kind != x.Kind:
			panic(engine.Errorf(f.Op.Name, "the rule returned dtype %v for input %d, which is %v; Cast the gradient",
				g.DType(), i, tensor.DType(x.Kind)))
		case !h.Shape.Equal(x.Shape):
			panic(engine.Errorf(f.Op.Name, "the rule returned shape %v for input %d, which is %v; sum over any broadcast axes",
				h.Shape, i, x.Shape))
		}
	}
}

// explain adds to an error the rule in which it arose.
func (s *sweep) explain(err error) error {
	if s.frame.Op == nil {
		return err
	}
	return &tensor.Error{Op: "Gradient", Err: inRule(s.frame.Op, err)}
}

func inRule(op *engine.Op, err error) error {
	if e, ok := err.(*tensor.Error); ok && e.Op == op.Name {
		return err
	}
	return fmt.Errorf("in the rule of %s: %w", op.Name, err)
}
