package kernel

import (
	"bytes"
	"math"
	"testing"
	"unsafe"
)

func TestBorrowRefusesASizeThatWraps(t *testing.T) {
	_, loan := Borrow[float32](1) // leaves a room that a negative size would fit
	loan.GiveBack()
	for _, n := range []int{-1, math.MaxInt/4 + 1} {
		if recovered(func() { Borrow[float32](n) }) == nil {
			t.Errorf("borrowed %d elements", n)
		}
	}
}

func TestMemoryIsAlignedAndSurvivesItsMove(t *testing.T) {
	for _, size := range []int{0, 1, 100, 128 << 10, 5<<20 + 1} {
		m := NewMemory(size)
		data := unsafe.Slice((*byte)(m.Data), size)
		Fill(data, 7)
		for range 100 {
			m.Reuse()
		}
		if uintptr(m.Data)%lineBytes != 0 || bytes.Count(data, []byte{7}) != size {
			t.Errorf("%d bytes start at %p, and %d have kept their value", size, m.Data, bytes.Count(data, []byte{7}))
		}
	}
}
