package engine

import (
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Tensors is a list that fits in registers, so that running a unary or binary op allocates nothing but its result.
type Tensors struct {
	n             int
	first, second *tensor.Tensor
	rest          *tail
}

type tail struct {
	tensors []*tensor.Tensor
	room    [3]*tensor.Tensor
}

// One returns a list of one tensor.
func One(t *tensor.Tensor) Tensors { return Tensors{n: 1, first: t} }

// Several returns a list of the given tensors.
func Several(ts ...*tensor.Tensor) Tensors {
	var l Tensors
	for _, t := range ts {
		l.Append(t)
	}
	return l
}

// Len returns the length of the list.
func (l Tensors) Len() int { return l.n }

// At returns the i-th tensor.
func (l Tensors) At(i int) *tensor.Tensor {
	switch i {
	case 0:
		return l.first
	case 1:
		return l.second
	}
	return l.rest.tensors[i-2]
}

// Append adds a tensor to a list that has not been copied.
func (l *Tensors) Append(t *tensor.Tensor) {
	switch l.n++; l.n {
	case 1:
		l.first = t
	case 2:
		l.second = t
	default:
		l.rest = l.rest.with(t)
	}
}

//go:noinline
func (r *tail) with(t *tensor.Tensor) *tail {
	if r == nil {
		r = new(tail)
		r.tensors = r.room[:0]
	}
	r.tensors = append(r.tensors, t)
	return r
}

// Slice returns the tensors in a new slice.
func (l Tensors) Slice() []*tensor.Tensor {
	ts := make([]*tensor.Tensor, l.n)
	for i := range ts {
		ts[i] = l.At(i)
	}
	return ts
}

// Origin returns the join of the tensors' origins.
func (l Tensors) Origin() (origin *storage.Origin) {
	for i := range l.n {
		origin = origin.Join(Header(l.At(i)).Origin)
	}
	return origin
}

// set replaces a tensor in a list that has not been copied.
func (l *Tensors) set(i int, t *tensor.Tensor) {
	switch i {
	case 0:
		l.first = t
	case 1:
		l.second = t
	default:
		l.rest.tensors[i-2] = t
	}
}
