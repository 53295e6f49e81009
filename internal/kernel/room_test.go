package kernel

import (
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

func TestLastingMemoryIsAlignedAndZero(t *testing.T) {
	for _, bytes := range []int{0, 1, 100, 128 << 10, 5<<20 + 1} {
		p := Lasting(bytes)
		if uintptr(p)%lineBytes != 0 {
			t.Errorf("%d bytes start at %p", bytes, p)
		}
		for i, b := range unsafe.Slice((*byte)(p), bytes) {
			if b != 0 {
				t.Fatalf("byte %d of %d is %d", i, bytes, b)
			}
		}
	}
}
