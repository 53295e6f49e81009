package engine

import (
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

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
