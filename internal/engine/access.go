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

// Readable returns the inside of a tensor whose elements Go code may look at, or panics in the name of op.
func Readable(op string, t *tensor.Tensor) *storage.Header {
	if err := Header(t).CheckValue(); err != nil {
		panic(&tensor.Error{Op: op, Err: err})
	}
	return Header(t)
}

func inputError(op string, i int, err error) *tensor.Error { return Errorf(op, "input %d: %w", i, err) }

// Reals returns the elements of a float tensor, or the parts of a complex one's, as [Data] does.
func Reals[E float32 | float64](t *tensor.Tensor) []E {
	h := Header(t)
	return unsafe.Slice((*E)(h.Span().Data), len(h.Bytes())/int(unsafe.Sizeof(E(0))))
}
