// Package engine runs ops: it sends each to the innermost recorder among its inputs, and at last to its kernel. It also
// gives the library's own packages the inside of the public types.
package engine

import (
	"fmt"
	"unsafe"

	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Each public type is a struct with one field, its inside. These fail to compile if that changes.
var (
	_ [unsafe.Sizeof(tensor.Tensor{})]byte   = [unsafe.Sizeof(storage.Header{})]byte{}
	_ [unsafe.Sizeof(tensor.Variable{})]byte = [unsafe.Sizeof(storage.Cell{})]byte{}
	_ [unsafe.Sizeof(tensor.Scope{})]byte    = [unsafe.Sizeof(storage.Scope{})]byte{}
)

// Header returns the inside of a tensor, unchecked.
func Header(t *tensor.Tensor) *storage.Header { return (*storage.Header)(unsafe.Pointer(t)) }

// Tensor is the inverse of Header.
func Tensor(h *storage.Header) *tensor.Tensor { return (*tensor.Tensor)(unsafe.Pointer(h)) }

// Cell returns the inside of a variable, or panics in the name of op.
func Cell(op string, v *tensor.Variable) *storage.Cell {
	c := (*storage.Cell)(unsafe.Pointer(v))
	if c == nil || c.Shape == nil {
		panic(Errorf(op, "the variable is nil or zero; make one with tensor.NewVariable"))
	}
	return c
}

// Variable is the inverse of Cell.
func Variable(c *storage.Cell) *tensor.Variable { return (*tensor.Variable)(unsafe.Pointer(c)) }

// Scope returns the inside of a scope.
func Scope(s *tensor.Scope) *storage.Scope { return (*storage.Scope)(unsafe.Pointer(s)) }

// Data returns a tensor's own elements. The caller vouches for the type, and writes only to a result that it is making.
func Data[E any](t *tensor.Tensor) []E { return storage.As[E](Header(t).Span()) }

// Dims returns a tensor's own list of sizes, which must not be changed.
func Dims(t *tensor.Tensor) []int { return Header(t).Shape.Dims }

// Errorf returns the error that an op panics with.
func Errorf(op, format string, args ...any) *tensor.Error {
	return &tensor.Error{Op: op, Err: fmt.Errorf(format, args...)}
}

// A SourceError is a query's refusal of one source. A tape knows it only by number; its caller may know a name.
type SourceError struct {
	Source      int
	Unconnected bool // the target does not depend on it
	Reason      string
}

func (e *SourceError) Error() string { return e.Reason }

// Check panics in the name of op unless every tensor can be used. [Run] does it for a primitive; an op that looks at its
// inputs before it runs one calls Check first.
func Check(op string, inputs ...*tensor.Tensor) {
	for i, t := range inputs {
		if err := Header(t).Check(); err != nil {
			panic(inputError(op, i, err))
		}
	}
}

func inputError(op string, i int, err error) *tensor.Error { return Errorf(op, "input %d: %w", i, err) }

// Axis returns an axis of dims as a count from the start, or panics in the name of op.
func Axis(op string, axis int, dims []int) int {
	if axis < -len(dims) || axis >= len(dims) {
		panic(Errorf(op, "axis %d is out of range for shape %v", axis, dims))
	}
	if axis < 0 {
		return axis + len(dims)
	}
	return axis
}

// Around returns the number of elements before an axis, along it, and after it.
func Around(dims []int, axis int) (outer, n, inner int) {
	return Count(dims[:axis]), dims[axis], Count(dims[axis+1:])
}

// Count returns the product of some sizes of a valid shape.
func Count(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// Reals returns the elements of a float tensor, or the parts of a complex one's, as [Data] does.
func Reals[E float32 | float64](t *tensor.Tensor) []E {
	h := Header(t)
	return unsafe.Slice((*E)(h.Span().Data), len(h.Bytes())/int(unsafe.Sizeof(E(0))))
}

// Indices returns the elements of an integer tensor, which must not be changed. It panics in the name of op unless each
// is from 0 to n-1.
func Indices(op string, t *tensor.Tensor, n int) []int64 {
	indices := Integers(op, t)
	for at, i := range indices {
		if i < 0 || i >= int64(n) {
			panic(Errorf(op, "index %d, at position %d, is out of range for an axis of size %d", i, at, n))
		}
	}
	return indices
}

// Integers is [Indices] without the check of range.
func Integers(op string, t *tensor.Tensor) []int64 {
	h := Header(t)
	if h.Kind == storage.Int64 {
		return Data[int64](t)
	}
	if !t.DType().IsInteger() {
		panic(Errorf(op, "indices must have an integer dtype, not %v", t.DType()))
	}
	indices := make([]int64, h.Shape.Size)
	storage.Convert(storage.SpanOf(indices), storage.Int64, h.Span(), h.Kind)
	return indices
}
