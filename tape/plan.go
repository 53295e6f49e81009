package tape

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A slot is the state of one tensor's gradient during a sweep.
type slot struct {
	sum     *tensor.Tensor // of the gradients so far, but for the pieces
	number  float64
	pending int32 // how many more are to come
	needed  bool  // the tensor depends on a source
	source  bool

	unboxed  bool // the sum is in number instead
	inPieces bool // some of the gradient waits in the sweep's pieces
}

var spareSweeps = sync.Pool{New: func() any { return new(sweep) }}

// newSweep finds the ops that lie between the sources and the targets. It is called with the tape's lock held.
func newSweep(l *log, seeds []seed, sources []*tensor.Tensor) *sweep {
	s := spareSweeps.Get().(*sweep)
	s.log, s.seeds, s.sources = *l, seeds, sources
	s.slots = slices.Grow(s.slots, len(l.uses))[:len(l.uses)]
	for id, uses := range l.uses {
		s.slots[id].pending = uses
	}
	var scope *storage.Scope
	for _, seed := range seeds {
		s.slotOf(seed.target).pending++
		scope = scope.Inherit(engine.Header(seed.target).Scope)
	}
	s.frame.Scope, s.scratch = scope, storage.NewScratch(scope)

	for _, source := range sources {
		slot := s.slotOf(source)
		slot.source, slot.needed = true, true
	}
	for i := range l.entries {
		if in, out := l.argsOf(&l.entries[i]); s.anyNeeded(in) {
			for _, y := range out {
				if y.ID != constant {
					s.slots[y.ID].needed = true
				}
			}
		}
	}
	// An op that is off the path will send no gradient, so its uses come off the counts.
	for i := len(l.entries) - 1; i >= 0; i-- {
		in, out := l.argsOf(&l.entries[i])
		if s.anyNeeded(in) && s.anyPending(out) {
			s.path = append(s.path, int32(i))
			continue
		}
		for _, x := range in {
			if x.ID != constant {
				s.slots[x.ID].pending--
			}
		}
	}
	return s
}

func (s *sweep) slotOf(x *tensor.Tensor) *slot { return &s.slots[engine.Header(x).ID] }

func (s *sweep) anyNeeded(args []engine.Arg) bool {
	for i := range args {
		if id := args[i].ID; id != constant && s.slots[id].needed {
			return true
		}
	}
	return false
}

func (s *sweep) anyPending(args []engine.Arg) bool {
	for i := range args {
		if id := args[i].ID; id != constant && s.slots[id].pending > 0 {
			return true
		}
	}
	return false
}

// check says why the sweep would lose a gradient, if it would.
func (s *sweep) check(zerosIfUnconnected bool) error {
	for i, source := range s.sources {
		if s.slotOf(source).pending == 0 && !zerosIfUnconnected {
			reason := fmt.Sprintf("the target does not depend on source %d (%v %v); compute it from the tensor that Watch or Read "+
				"returned, with no StopGradient or copy between, or use tape.ZerosIfUnconnected()", i, source.DType(), source.Shape())
			return &engine.SourceError{Source: i, Unconnected: true, Reason: reason}
		}
	}
	for _, i := range s.path {
		if e := &s.log.entries[i]; e.rule == nil {
			return e.op.NoRule()
		}
	}
	return nil
}

// end lets go of everything that the sweep holds.
func (s *sweep) end() {
	s.scratch.End()
	if s.owned != nil {
		s.owned.recycle()
	}
	s.recycle()
}

func (s *sweep) recycle() {
	if oversized(s.slots) {
		return
	}
	clear(s.slots)
	*s = sweep{slots: s.slots[:0], path: s.path[:0], formulas: s.formulas}
	spareSweeps.Put(s)
}
