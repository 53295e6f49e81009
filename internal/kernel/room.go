package kernel

import (
	"sync"
	"unsafe"
)

// A room is working memory that a kernel borrows for the length of a call. It starts on a cache line, and its contents
// are undefined.
type room[E Float] struct{ data []E }

var rooms [2]sync.Pool // for float32 and float64

func borrow[E Float](n int) *room[E] {
	r, _ := rooms[sizeOf[E]()/8].Get().(*room[E])
	if r == nil || cap(r.data) < n {
		data := make([]E, n+lineBytes/sizeOf[E]())
		skip := int(-uintptr(unsafe.Pointer(&data[0])) % lineBytes)
		r = &room[E]{data[skip/sizeOf[E]():]}
	}
	r.data = r.data[:n]
	return r
}

func (r *room[E]) giveBack() { rooms[sizeOf[E]()/8].Put(r) }

// A Loan is working memory that another package has borrowed.
type Loan struct{ room *room[float64] }

// Borrow returns n undefined elements of a type that holds no pointer, to use until the loan is given back.
func Borrow[E any](n int) ([]E, Loan) {
	r := borrow[float64]((n*sizeOf[E]() + 7) / 8)
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(r.data))), n), Loan{r}
}

// GiveBack ends the loan.
func (l Loan) GiveBack() { l.room.giveBack() }
