package engine

import (
	"unsafe"

	"github.com/gradtape/gradtape/attr"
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
func (l *Level) Beneath(c *Call) Call {
	below := Call{Op: c.Op, Attrs: c.Attrs}
	for i := range c.In.n {
		t := c.In.At(i)
		if l.Owns(t) {
			t = Tensor(Header(t).Beneath)
		}
		below.In.Append(t)
	}
	return below
}

// Live returns what t has become, now that some of its recorders may have closed.
func Live(t *tensor.Tensor) *tensor.Tensor { return Tensor(Header(t).Live()) }

// Recorded reports whether an open recorder watches t.
func Recorded(t *tensor.Tensor) bool { return Header(t).Live().Level != nil }

// Apply runs an op that has one result.
func Apply(op *Op, attrs attr.List, inputs ...*tensor.Tensor) *tensor.Tensor {
	c := Call{Op: op, Attrs: attrs}
	for _, t := range inputs {
		c.In.Append(t)
	}
	return run(&c).first[0]
}

// Run sends a call to the innermost recorder among its inputs, or to the op's kernel if there is none.
func Run(c Call) Tensors {
	if c.In.rest != nil {
		c.In = Several(c.In.Slice()...) // run writes to the list, and the caller shares its tail
	}
	return run(&c)
}

func run(c *Call) Tensors {
	var (
		top    *storage.Level
		origin *storage.Origin
		narrow bool
	)
	for i := range c.In.n {
		h := Header(c.In.At(i))
		if err := h.Check(); err != nil {
			panic(c.Errorf("input %d: %w", i, err))
		}
		if h.Level != nil {
			if h = h.Live(); h.Level != nil && h.Level.Inside(top) {
				top = h.Level
			}
			c.In.set(i, Tensor(h))
		}
		c.Scope, origin, narrow = c.Scope.Inherit(h.Scope), origin.Join(h.Origin), narrow || isNarrow(h)
	}
	if narrow && c.Op.Widen {
		return runWidened(*c)
	}
	if top != nil {
		return (*Level)(unsafe.Pointer(top)).recorder.Record(*c)
	}
	out := c.Op.Kernel(*c)
	if origin != nil && !c.Op.NoDerivative {
		for i := range out.n {
			if h := Header(out.At(i)); tensor.DType(h.Kind).IsTrainable() {
				h.Origin = origin.Join(h.Origin) // a custom kernel may have met variables of its own
			}
		}
	}
	return out
}

func (l *Tensors) set(i int, t *tensor.Tensor) {
	if i < len(l.first) {
		l.first[i] = t
	} else {
		l.rest[i-len(l.first)] = t
	}
}
