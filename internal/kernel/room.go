package kernel

import "sync"

// A room is working memory that a kernel borrows for the length of a call. Its contents are undefined.
type room[E Float] struct{ data []E }

var rooms32, rooms64 sync.Pool

func roomsOf[E Float]() *sync.Pool {
	if _, single := any(E(0)).(float32); single {
		return &rooms32
	}
	return &rooms64
}

func borrow[E Float](n int) *room[E] {
	r, _ := roomsOf[E]().Get().(*room[E])
	if r == nil || cap(r.data) < n {
		r = &room[E]{make([]E, n)}
	}
	r.data = r.data[:n]
	return r
}

func (r *room[E]) giveBack() { roomsOf[E]().Put(r) }
