// Package loop holds the element-wise loops that have no assembly: generic Go without a call for each element, and
// compositions of package kernel's loops.
//
// As in package kernel, dst may be the same slice as an operand, and an operand of a loop that has several is either as
// long as dst, or has length 1 and is repeated.
package loop

import "github.com/gradtape/gradtape/internal/kernel"

// Ordered is an integer or a float.
type Ordered interface {
	uint8 | int32 | int64 | kernel.Float
}

// each1 and each2 are small enough that the compiler inlines them, and then f.
func each1[In, Out any](dst []Out, x []In, f func(In) Out) {
	dst = dst[:len(x)]
	for i, v := range x {
		dst[i] = f(v)
	}
}

func each2[In, Out any](dst []Out, a, b []In, f func(a, b In) Out) {
	maskA, maskB := (1-len(a))>>63, (1-len(b))>>63
	for i := range dst {
		dst[i] = f(a[i&maskA], b[i&maskB])
	}
}

// bit compiles to no branch, which data in no order would mispredict.
func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Equal sets dst to a == b.
func Equal[E comparable](dst []bool, a, b []E) { each2(dst, a, b, func(a, b E) bool { return a == b }) }

// NotEqual sets dst to a != b.
func NotEqual[E comparable](dst []bool, a, b []E) {
	each2(dst, a, b, func(a, b E) bool { return a != b })
}

// Less sets dst to a < b.
func Less[E Ordered](dst []bool, a, b []E) { each2(dst, a, b, func(a, b E) bool { return a < b }) }

// LessEqual sets dst to a <= b.
func LessEqual[E Ordered](dst []bool, a, b []E) {
	each2(dst, a, b, func(a, b E) bool { return a <= b })
}

// IsNaN sets dst to whether x is NaN.
func IsNaN[E comparable](dst []bool, x []E) { NotEqual(dst, x, x) }

// IsFinite sets dst to whether x is neither infinite nor NaN.
func IsFinite[E Ordered | complex64 | complex128](dst []bool, x []E) {
	each1(dst, x, func(x E) bool { return x*0 == 0 })
}

// And sets dst to a && b.
func And(dst, a, b []bool) { each2(dst, a, b, func(a, b bool) bool { return bit(a)&bit(b) != 0 }) }

// Or sets dst to a || b.
func Or(dst, a, b []bool) { each2(dst, a, b, func(a, b bool) bool { return bit(a)|bit(b) != 0 }) }

// Not sets dst to !x.
func Not(dst, x []bool) { each1(dst, x, func(x bool) bool { return !x }) }

// Where sets dst to a where condition holds, and to b elsewhere.
func Where[E any](dst []E, condition []bool, a, b []E) {
	mask, maskA, maskB := (1-len(condition))>>63, (1-len(a))>>63, (1-len(b))>>63
	for i := range dst {
		pair := [2]E{b[i&maskB], a[i&maskA]}
		dst[i] = pair[bit(condition[i&mask])&1]
	}
}

// Maximum sets dst to the greater of a and b. NaN survives.
func Maximum[E Ordered](dst, a, b []E) { each2(dst, a, b, func(a, b E) E { return max(a, b) }) }

// Minimum sets dst to the lesser of a and b. NaN survives.
func Minimum[E Ordered](dst, a, b []E) { each2(dst, a, b, func(a, b E) E { return min(a, b) }) }

// Share sets dst to 0 where a < b, to 1/2 where they are equal, and to 1 elsewhere.
func Share[E kernel.Float](dst, a, b []E) {
	each2(dst, a, b, func(a, b E) E { return E(2-bit(a < b)-bit(a <= b)) / 2 })
}

// Clamp sets dst to x, moved into [low, high]. NaN survives.
func Clamp[E Ordered](dst, x []E, low, high E) {
	each1(dst, x, func(x E) E { return min(max(x, low), high) })
}

// Abs sets dst to the magnitude of x.
func Abs[E Ordered](dst, x []E) { each1(dst, x, func(x E) E { return max(x, -x) }) }

// Sign sets dst to -1, 0 or 1. NaN survives.
func Sign[E Ordered](dst, x []E) {
	each1(dst, x, func(x E) E {
		if x != x {
			return x
		}
		return E(bit(x > 0) - bit(x < 0))
	})
}

// Copy sets dst to x.
func Copy[E any](dst, x []E) { copy(dst, x) }
