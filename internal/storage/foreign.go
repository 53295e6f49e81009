package storage

import "unsafe"

// Foreign returns a tensor over aligned memory that is not Go's, which must stay valid and unchanged while the tensor is used.
func Foreign(kind Kind, shape *Shape, scope *Scope, data unsafe.Pointer) *Header {
	h := newHeader(kind, shape, scope)
	h.data = data
	return h
}
