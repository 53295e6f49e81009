package kernel

import "sync"

// A room is working memory that a kernel borrows for the length of a call. Its contents are undefined.
type room[E Float] struct {
	scratch
	data []E
}

var rooms [2]sync.Pool // for float32 and float64

func borrow[E Float](n int) *room[E] {
	r, _ := rooms[sizeOf[E]()/8].Get().(*room[E])
	if r == nil {
		r = new(room[E])
	}
	r.data = aligned[E](&r.scratch, n)
	return r
}

func (r *room[E]) giveBack() { rooms[sizeOf[E]()/8].Put(r) }
