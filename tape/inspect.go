package tape

import (
	"cmp"
	"iter"
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// A Record describes one recorded op.
type Record struct {
	Op      string
	Attrs   attr.List
	Inputs  []Node
	Outputs []Node
}

// A Node describes an input or output of a recorded op.
type Node struct {
	ID    int // the tensor's number on the tape, or -1 for a constant
	DType tensor.DType
	Shape []int
	Uses  int  // how many inputs of recorded ops the tensor is; 0 for a constant
	Kept  bool // the tape holds the value for this op's rule
}

// Records yields the ops that had been recorded when the loop began, in order. A closed tape has none.
func (t *Tape) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		l := t.snapshot()
		for i := range l.entries {
			e := &l.entries[i]
			in, out := l.argsOf(e)
			if !yield(Record{e.op.Name, slices.Clone(e.attrs), l.nodes(in), l.nodes(out)}) {
				return
			}
		}
	}
}

// ID returns the number that x has in the tape's [Record]s, or -1 if x is not on the tape.
func (t *Tape) ID(x *tensor.Tensor) int {
	if x == nil {
		return constant
	}
	if x = seenFrom(t.level, x); t.level.Owns(x) {
		return int(engine.Header(x).ID)
	}
	return constant
}

// snapshot copies the log, which a query or Close may recycle.
func (t *Tape) snapshot() *log {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.log == nil {
		return new(log)
	}
	return &log{entries: slices.Clone(t.log.entries), args: slices.Clone(t.log.args), uses: slices.Clone(t.log.uses)}
}

func (l *log) nodes(args []engine.Arg) []Node {
	nodes := make([]Node, len(args))
	for i, arg := range args {
		nodes[i] = Node{ID: int(arg.ID), DType: tensor.DType(arg.Kind), Shape: slices.Clone(arg.Shape.Dims), Kept: arg.Value != nil}
		if arg.ID != constant {
			nodes[i].Uses = int(l.uses[arg.ID])
		}
	}
	return nodes
}

// Bytes returns the size of the elements that the tape holds for its rules. Those that tensors share count once.
func (t *Tape) Bytes() int {
	type extent struct{ start, end uintptr }
	var extents []extent
	for _, arg := range t.snapshot().args {
		if h := engine.Header(arg.Value); h != nil {
			start := uintptr(h.Span().Data)
			extents = append(extents, extent{start, start + uintptr(len(h.Bytes()))})
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	var total, reached uintptr
	for _, e := range extents {
		if e.end > reached {
			total, reached = total+e.end-max(e.start, reached), e.end
		}
	}
	return int(total)
}
