// Package storage is the inside of a tensor: its elements, who owns them, and which recorders watch it.
package storage

import (
	"errors"
	"unsafe"
)

// A Header is a tensor: a row-major run of elements with a shape. It never changes once it has been handed out, and
// is never pooled, so a stale one can always tell that it is stale.
type Header struct {
	Shape  *Shape
	Scope  *Scope  // nil when the garbage collector owns the elements
	Origin *Origin // the variables that the value came from, unwatched
	data   unsafe.Pointer
	buffer *buffer // the pooled memory that data points into, if any

	// A recorder hands out handles on the tensors that it watches. A handle repeats the fields above.
	Level   *Level
	Beneath *Header // the same value, as the outer recorders see it
	Tangent *Header // the recorder's own, in forward mode
	ID      int32   // the recorder's own
	depth   uint8

	Kind   Kind
	inline uint64 // the elements, when they fit
}

// New returns a tensor in a scope, or in none. Its elements are undefined in a scope, and zero outside one.
func New(kind Kind, shape *Shape, scope *Scope) *Header {
	h := &Header{Kind: kind, Shape: shape, Scope: scope}
	switch bytes := shape.Size * kind.Width(); {
	case bytes <= int(unsafe.Sizeof(h.inline)):
		h.data = unsafe.Pointer(&h.inline)
	case scope != nil:
		h.buffer = scope.take(bytes)
		h.data = h.buffer.data
	default:
		h.data = allocate(bytes)
	}
	return h
}

func allocate(bytes int) unsafe.Pointer {
	return unsafe.Pointer(unsafe.SliceData(make([]uint64, (bytes+7)/8)))
}

// Span returns the elements.
func (h *Header) Span() Span { return Span{h.data, h.Shape.Size} }

// Bytes returns the elements' memory.
func (h *Header) Bytes() []byte { return unsafe.Slice((*byte)(h.data), h.Shape.Size*h.Kind.Width()) }

// View returns a tensor on no recorder that shares h's elements from the one at start.
func (h *Header) View(start int, shape *Shape) *Header {
	data := h.Span().Cut(start, shape.Size, h.Kind.Width()).Data
	return &Header{Kind: h.Kind, Shape: shape, Scope: h.Scope, data: data, buffer: h.buffer}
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
	case h.Shape == nil:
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
