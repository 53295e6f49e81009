package elementwise

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
)

// A Set is an op's loops for some dtypes.
type Set []engine.Loop

// Unary makes a loop of a kernel over slices.
func Unary[In, Out storage.Element](kernel func(dst []Out, x []In)) Set {
	return Set{{In: [3]storage.Kind{storage.KindOf[In]()}, Out: storage.KindOf[Out](),
		Run: func(dst, x, _, _ storage.Span) { kernel(storage.As[Out](dst), storage.As[In](x)) }}}
}

// Binary makes a loop of a kernel over slices, either of which may have length 1.
func Binary[In, Out storage.Element](kernel func(dst []Out, a, b []In)) Set {
	in := storage.KindOf[In]()
	return Set{{In: [3]storage.Kind{in, in}, Out: storage.KindOf[Out](),
		Run: func(dst, a, b, _ storage.Span) { kernel(storage.As[Out](dst), storage.As[In](a), storage.As[In](b)) }}}
}

// Map1 makes a loop of a function of one element.
func Map1[In, Out storage.Element](f func(In) Out) Set {
	return Unary(func(dst []Out, x []In) {
		for i, v := range x {
			dst[i] = f(v)
		}
	})
}

// Map2 makes a loop of a function of two elements.
func Map2[In, Out storage.Element](f func(a, b In) Out) Set {
	return Binary(func(dst []Out, a, b []In) {
		stepA, stepB := min(len(a)-1, 1), min(len(b)-1, 1)
		for i := range dst {
			dst[i] = f(a[i*stepA], b[i*stepB])
		}
	})
}

// Real1 makes the float32 and float64 loops of a function. Like the four below, it serves the narrower dtypes through the
// widest.
func Real1(f func(float64) float64) Set {
	return append(Map1(f), Map1(func(x float32) float32 { return float32(f(float64(x))) })...)
}

// Real2 is Real1 for two operands.
func Real2(f func(a, b float64) float64) Set {
	return append(Map2(f), Map2(func(a, b float32) float32 { return float32(f(float64(a), float64(b))) })...)
}

// Complex1 makes the complex64 and complex128 loops of a function.
func Complex1(f func(complex128) complex128) Set {
	return append(Map1(f), Map1(func(z complex64) complex64 { return complex64(f(complex128(z))) })...)
}

// Complex2 is Complex1 for two operands.
func Complex2(f func(a, b complex128) complex128) Set {
	return append(Map2(f), Map2(func(a, b complex64) complex64 { return complex64(f(complex128(a), complex128(b))) })...)
}

// Integer1 makes the uint8, int32 and int64 loops of a function. Results wrap around.
func Integer1(f func(int64) int64) Set {
	return append(append(Map1(f),
		Map1(func(x int32) int32 { return int32(f(int64(x))) })...),
		Map1(func(x uint8) uint8 { return uint8(f(int64(x))) })...)
}

// Integer2 is Integer1 for two operands.
func Integer2(f func(a, b int64) int64) Set {
	return append(append(Map2(f),
		Map2(func(a, b int32) int32 { return int32(f(int64(a), int64(b))) })...),
		Map2(func(a, b uint8) uint8 { return uint8(f(int64(a), int64(b))) })...)
}

// Table gathers sets of loops for lookup by dtype.
func Table(sets ...Set) *engine.Loops {
	table := new(engine.Loops)
	for _, set := range sets {
		for _, loop := range set {
			last := 0
			for last+1 < len(loop.In) && loop.In[last+1] != 0 {
				last++
			}
			table[loop.In[last]] = loop
		}
	}
	return table
}
