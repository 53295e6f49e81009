package engine

import (
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Readable returns the inside of a tensor whose elements Go code may look at, or panics in the name of op.
func Readable(op string, t *tensor.Tensor) *storage.Header {
	if err := Header(t).CheckValue(); err != nil {
		panic(&tensor.Error{Op: op, Err: err})
	}
	return Header(t)
}
