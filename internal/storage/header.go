// Package storage is the inside of a tensor: its elements, who owns them, and which recorders watch it.
package storage

import (
	"errors"
	"unsafe"

	"github.com/gradtape/gradtape/internal/count"
)

// A Header is a tensor: a row-major run of elements with a shape. It never changes once it has been handed out, and
// is never pooled, so a stale one can always tell that it is stale.
//
// Scalars that are alike but for their values share their traits. That keeps them to 32 bytes, and the bytes allocated are
// most of what a scalar program costs. So a trait is written only through its setter.
type Header struct {
	*traits
	Beneath *Header // for a recorder's handle: the same value, as the outer recorders see it
	inline  uint64  // the elements, when they fit
	ID      int32   // the recorder's own
	depth   uint8
	shared  bool // the traits are not this header's own
}

type traits struct {
	Shape   *Shape
	Scope   *Scope  // nil when the garbage collector owns the elements
	Origin  *Origin // the variables that the value came from, unwatched
	Level   *Level  // of the recorder that made this handle, if it is one
	Tangent *Header // the recorder's own, in forward mode
	Kind    Kind

	data   unsafe.Pointer // nil when the elements are inline
	buffer *buffer        // the pooled memory that data points into, if any
}

// newHeader returns a header with traits of its own, in one allocation.
func newHeader(kind Kind, shape *Shape, scope *Scope) *Header {
	both := new(struct {
		header Header
		traits traits
	})
	t := &both.traits
	both.header.traits, t.Kind, t.Shape, t.Scope = t, kind, shape, scope
	return &both.header
}

func (h *Header) ownTraits() *traits {
	if h.shared {
		h.traits, h.shared = new(*h.traits), false
	}
	return h.traits
}

// SetOrigin sets the origin of a header that has not been handed out.
func (h *Header) SetOrigin(o *Origin) {
	if h.Origin != o {
		h.ownTraits().Origin = o
	}
}

// SetTangent sets the tangent of a handle that has not been handed out.
func (h *Header) SetTangent(tangent *Header) { h.ownTraits().Tangent = tangent }

// New returns a tensor in a scope, or in none. Its elements are undefined in a scope, and zero outside one.
func New(kind Kind, shape *Shape, scope *Scope) *Header {
	h := newHeader(kind, shape, scope)
	switch bytes := shape.Size * kind.Width(); {
	case bytes <= int(unsafe.Sizeof(h.inline)):
	case scope != nil:
		h.buffer = scope.take(bytes)
		h.data = h.buffer.data
	default:
		h.data = allocate(bytes)
	}
	return h
}

// NewLike is [New] for a result of h, which is on no recorder. The result may have h's origin.
func (h *Header) NewLike(kind Kind, shape *Shape, scope *Scope) *Header {
	if h.data == nil && h.Kind == kind && h.Shape == shape && h.Scope == scope {
		return &Header{traits: h.traits, shared: true}
	}
	return New(kind, shape, scope)
}

func allocate(bytes int) unsafe.Pointer {
	count.BytesAllocated.Add(bytes)
	return unsafe.Pointer(unsafe.SliceData(make([]uint64, (bytes+7)/8)))
}

// Span returns the elements.
func (h *Header) Span() Span {
	if h.data == nil {
		return Span{unsafe.Pointer(&h.inline), h.Shape.Size}
	}
	return Span{h.data, h.Shape.Size}
}

// Bytes returns the elements' memory.
func (h *Header) Bytes() []byte {
	return unsafe.Slice((*byte)(h.Span().Data), h.Shape.Size*h.Kind.Width())
}

// View returns a tensor on no recorder that shares h's elements from the one at start.
func (h *Header) View(start int, shape *Shape) *Header {
	v := newHeader(h.Kind, shape, h.Scope)
	v.data, v.buffer = h.Span().Cut(start, shape.Size, h.Kind.Width()).Data, h.buffer
	return v
}

// Alias returns a view of the whole of h.
func (h *Header) Alias() *Header { return h.View(0, h.Shape) }

// Copy returns h's value in storage of its own, on no recorder.
func (h *Header) Copy(scope *Scope) *Header {
	c := New(h.Kind, h.Shape, scope)
	copy(c.Bytes(), h.Bytes())
	return c
}

// Detach returns h's value on no recorder and in no scope. It copies only if it must.
func (h *Header) Detach() *Header {
	if h.Scope != nil {
		return h.Copy(nil)
	}
	return h.Alias()
}

var (
	errNil   = errors.New("the tensor is nil")
	errZero  = errors.New("the tensor is a zero Tensor; make one with tensor.New or its kin")
	errEnded = errors.New("the tensor belongs to a reuse scope (such as a training step) that has ended; " +
		"call Keep on a tensor that must outlive its scope")
)

// Check says why h cannot be used, if it cannot.
func (h *Header) Check() error {
	switch {
	case h == nil:
		return errNil
	case h.traits == nil:
		return errZero
	case h.Scope != nil && h.Scope.ended.Load():
		return errEnded
	}
	return nil
}

// CheckValue says why Go code may not look at h's elements, if it may not.
func (h *Header) CheckValue() error {
	if err := h.Check(); err != nil {
		return err
	}
	for ; h.Level != nil; h = h.Beneath {
		if h.Level.Forbid == nil {
			continue
		}
		if err := h.Level.Forbid(); err != nil {
			return err
		}
	}
	return nil
}
