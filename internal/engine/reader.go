package engine

import "github.com/gradtape/gradtape/tensor"

// A ReaderFunc is a function as a [tensor.Reader].
type ReaderFunc func(*tensor.Variable) *tensor.Tensor

// Read returns f(v).
func (f ReaderFunc) Read(v *tensor.Variable) *tensor.Tensor { return f(v) }
