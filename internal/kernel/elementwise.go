package kernel

import "math"

// The element-wise kernels run on one thread. dst may be the same slice as an operand. An operand of a binary kernel
// has the length of dst, or has length 1 and is repeated.

func map1[E Float](dst, x []E, f func(float64) float64) {
	for i, v := range x {
		dst[i] = E(f(float64(v)))
	}
}

func map2[E Float](dst, a, b []E, f func(a, b E) E) {
	stepA, stepB := min(len(a)-1, 1), min(len(b)-1, 1)
	for i := range dst {
		dst[i] = f(a[i*stepA], b[i*stepB])
	}
}

// Add sets dst to a + b.
func Add[E Float](dst, a, b []E) { map2(dst, a, b, func(a, b E) E { return a + b }) }

// Sub sets dst to a - b.
func Sub[E Float](dst, a, b []E) { map2(dst, a, b, func(a, b E) E { return a - b }) }

// Mul sets dst to a * b.
func Mul[E Float](dst, a, b []E) { map2(dst, a, b, func(a, b E) E { return a * b }) }

// Div sets dst to a / b.
func Div[E Float](dst, a, b []E) { map2(dst, a, b, func(a, b E) E { return a / b }) }

// MulOrZero sets dst to a * b, or to 0 where either is 0.
func MulOrZero[E Float](dst, a, b []E) { map2(dst, a, b, mulOrZero) }

func mulOrZero[E Float](a, b E) E {
	if a == 0 || b == 0 {
		return 0
	}
	return a * b
}

// DivOrZero sets dst to a / b, or to 0 where a is 0 or b is infinite.
func DivOrZero[E Float](dst, a, b []E) {
	map2(dst, a, b, func(a, b E) E {
		if a == 0 || math.IsInf(float64(b), 0) {
			return 0
		}
		return a / b
	})
}

// ReluGrad sets dst to 0 where y <= 0, and to g elsewhere.
func ReluGrad[E Float](dst, g, y []E) {
	map2(dst, g, y, func(g, y E) E {
		if y <= 0 {
			return 0
		}
		return g
	})
}

// TanhGrad sets dst to g * (1 - y*y), or to 0 where either factor is 0.
func TanhGrad[E Float](dst, g, y []E) {
	map2(dst, g, y, func(g, y E) E { return mulOrZero(g, 1-y*y) })
}

// SigmoidGrad sets dst to g * (y * (1-y)), or to 0 where either factor is 0.
func SigmoidGrad[E Float](dst, g, y []E) {
	map2(dst, g, y, func(g, y E) E { return mulOrZero(g, y*(1-y)) })
}

// GeluGrad sets dst to g times the derivative of Gelu at x, or to 0 where either factor is 0.
func GeluGrad[E Float](dst, g, x []E) {
	map2(dst, g, x, func(g, x E) E {
		v := float64(x)
		return mulOrZero(g, E(normalCDF(v)+mulOrZero(v, math.Exp(-v*v/2))/(math.Sqrt2*math.SqrtPi)))
	})
}

func normalCDF(x float64) float64 { return math.Erfc(-x/math.Sqrt2) / 2 }

// Neg sets dst to -x.
func Neg[E Float](dst, x []E) { map1(dst, x, func(x float64) float64 { return -x }) }

// Square sets dst to x * x.
func Square[E Float](dst, x []E) { Mul(dst, x, x) }

// Sqrt sets dst to the square root of x.
func Sqrt[E Float](dst, x []E) { map1(dst, x, math.Sqrt) }

// Relu sets dst to the greater of x and 0. NaN survives.
func Relu[E Float](dst, x []E) { map1(dst, x, func(x float64) float64 { return max(x, 0) }) }

// Exp sets dst to e to the power x.
func Exp[E Float](dst, x []E) { map1(dst, x, math.Exp) }

// Log sets dst to the natural logarithm of x.
func Log[E Float](dst, x []E) { map1(dst, x, math.Log) }

// Tanh sets dst to the hyperbolic tangent of x.
func Tanh[E Float](dst, x []E) { map1(dst, x, math.Tanh) }

// Erf sets dst to the error function of x.
func Erf[E Float](dst, x []E) { map1(dst, x, math.Erf) }

// Sigmoid sets dst to 1 / (1 + exp(-x)).
func Sigmoid[E Float](dst, x []E) {
	map1(dst, x, func(x float64) float64 {
		e := math.Exp(-math.Abs(x))
		if x < 0 {
			return e / (1 + e)
		}
		return 1 / (1 + e)
	})
}

// Gelu sets dst to x times the standard normal distribution function at x.
func Gelu[E Float](dst, x []E) {
	map1(dst, x, func(x float64) float64 { return mulOrZero(x, normalCDF(x)) })
}
