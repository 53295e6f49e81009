package engine

import (
	"unsafe"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/count"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A Recorder watches the ops that run on its tensors: a tape, forward mode, a tracer.
type Recorder interface {
	// Record is given a call in which the recorder is the innermost. It unwraps its own inputs, calls [Run] beneath itself,
	// and wraps the results that it wants to follow.
	Record(c Call) Tensors
}

// A Level is a recorder's place in the nesting. Every [storage.Level] is the first field of one.
type Level struct {
	storage.Level
	recorder Recorder
}

// NewLevel returns a level inside all that exist.
func NewLevel(r Recorder) *Level {
	l := &Level{recorder: r}
	l.Open()
	return l
}

// RecorderOf returns the recorder at a level.
func RecorderOf(l *storage.Level) Recorder { return (*Level)(unsafe.Pointer(l)).recorder }

// Owns reports whether t is a handle at this level. t has been through [Live], as the inputs of a call have.
func (l *Level) Owns(t *tensor.Tensor) bool { return Header(t).Level == &l.Level }

// Wrap returns a handle on t at this level. It panics in the name of op if the nesting is too deep.
func (l *Level) Wrap(op string, t *tensor.Tensor, id int32) *tensor.Tensor {
	h, err := l.Level.Wrap(Header(t), id)
	if err != nil {
		panic(&tensor.Error{Op: op, Err: err})
	}
	return Tensor(h)
}

// Beneath returns c with this level's handles unwrapped.
func (l *Level) Beneath(c *Call) Call { return Call{Op: c.Op, Attrs: c.Attrs, In: l.unwrap(c.In)} }

// RunBeneath is Run(l.Beneath(c)), without the copies.
func (l *Level) RunBeneath(c *Call) Tensors { return run(c.Op, c.Attrs, l.unwrap(c.In)) }

func (l *Level) unwrap(in Tensors) Tensors {
	below := Tensors{n: in.n, first: l.under(in.first), second: l.under(in.second)}
	for i := 2; i < in.n; i++ {
		below.rest = below.rest.with(l.under(in.At(i)))
	}
	return below
}

func (l *Level) under(t *tensor.Tensor) *tensor.Tensor {
	if t != nil && l.Owns(t) {
		return Tensor(Header(t).Beneath)
	}
	return t
}

// Live returns what t has become, now that some of its recorders may have closed.
func Live(t *tensor.Tensor) *tensor.Tensor { return Tensor(Header(t).Live()) }

// Recorded reports whether an open recorder watches t.
func Recorded(t *tensor.Tensor) bool { return Header(t).Live().Level != nil }

// Apply runs an op that has one result.
func Apply(op *Op, attrs attr.List, inputs ...*tensor.Tensor) *tensor.Tensor {
	switch len(inputs) {
	case 1:
		return run(op, attrs, One(inputs[0])).first
	case 2:
		return run(op, attrs, Tensors{n: 2, first: inputs[0], second: inputs[1]}).first
	}
	return run(op, attrs, Several(inputs...)).first
}

// Run sends a call to the innermost recorder among its inputs, or to the op's kernel if there is none.
func Run(c Call) Tensors { return run(c.Op, c.Attrs, c.In) }

func run(op *Op, attrs attr.List, in Tensors) Tensors {
	var (
		top    *storage.Level
		scope  *storage.Scope
		origin *storage.Origin
		narrow bool
	)
	for i := range in.n {
		h := Header(in.At(i))
		if err := h.Check(); err != nil {
			panic(inputError(op.Name, i, err))
		}
		if h.Level != nil {
			if h.Level.Closed() {
				return run(op, attrs, live(in))
			}
			if h.Level.Inside(top) {
				top = h.Level
			}
		}
		scope, origin, narrow = scope.Inherit(h.Scope), origin.Join(h.Origin), narrow || isNarrow(h)
	}
	if narrow && op.Widen {
		return runWidened(op, attrs, in)
	}
	if top != nil {
		return RecorderOf(top).Record(Call{op, attrs, in, scope})
	}
	kernel := op.Kernel
	if count.On() {
		kernel = countedKernel
	}
	out := kernel(Call{op, attrs, in, scope})
	if origin != nil {
		op.Mark(out, origin)
	}
	return out
}

// Mark adds the origin of the op's inputs to its results, which have not been handed out, if a gradient could pass.
func (op *Op) Mark(results Tensors, origin *storage.Origin) {
	for i := range results.n {
		if h := Header(results.At(i)); !op.NoDerivative && tensor.DType(h.Kind).IsTrainable() {
			h.SetOrigin(origin.Join(h.Origin)) // a custom kernel may have met variables of its own
		}
	}
}

// live returns the inputs without the handles of recorders that have closed.
func live(in Tensors) (out Tensors) {
	for i := range in.n {
		t := in.At(i)
		if t != nil {
			t = Live(t)
		}
		out.Append(t)
	}
	return out
}
