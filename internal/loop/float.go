package loop

import (
	"math"
	"sync"

	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/special"
	"github.com/gradtape/gradtape/internal/storage"
)

// blockLen keeps a block, its result and two temporaries in the first-level cache.
const blockLen = 512

// A slice that is handed to an assembly kernel through a function value escapes, so temporaries are pooled.
var temporaries = sync.Pool{New: func() any { return new([2][blockLen]float64) }}

// blocks calls f on each block of dst and x, with two temporaries of the same length.
func blocks[E kernel.Float](dst, x []E, f func(dst, x, s, t []E)) {
	room := temporaries.Get().(*[2][blockLen]float64)
	for at := 0; at < len(x); at += blockLen {
		n := min(blockLen, len(x)-at)
		f(dst[at:at+n], x[at:at+n], storage.As[E](storage.SpanOf(room[0][:n])), storage.As[E](storage.SpanOf(room[1][:n])))
	}
	temporaries.Put(room)
}

// Reciprocal sets dst to 1 / x.
func Reciprocal[E kernel.Float](dst, x []E) { each1(dst, x, func(x E) E { return 1 / x }) }

// Rsqrt sets dst to 1 / sqrt(x).
func Rsqrt[E kernel.Float](dst, x []E) {
	kernel.Sqrt(dst, x)
	Reciprocal(dst, dst)
}

// Pow sets dst to a to the power b. The short cuts for common exponents agree with math.Pow.
func Pow[E kernel.Float](dst, a, b []E) {
	if len(b) == 1 && len(a) == len(dst) {
		switch b[0] {
		case -1:
			Reciprocal(dst, a)
			return
		case 0:
			kernel.Fill(dst, 1)
			return
		case 1:
			copy(dst, a)
			return
		case 2:
			kernel.Square(dst, a)
			return
		case 3:
			each1(dst, a, func(x E) E { return E(float64(x) * float64(x) * float64(x)) })
			return
		}
	}
	each2(dst, a, b, func(a, b E) E { return E(special.Pow(float64(a), float64(b))) })
}

// Leak sets dst to g where x > 0, and elsewhere to g * slope, or to 0 if either of those is 0.
func Leak[E kernel.Float](dst, g, x []E, slope E) {
	factors := [2]E{slope, 1}
	each2(dst, g, x, func(g, x E) E {
		factor := factors[bit(x > 0)&1]
		product := g * factor
		if product != product && factor == 0 {
			return 0
		}
		return product
	})
}

// Silu sets dst to x * sigmoid(x).
func Silu[E kernel.Float](dst, x []E) {
	blocks(dst, x, func(dst, x, gate, _ []E) {
		kernel.Sigmoid(gate, x)
		kernel.MulOrZero(dst, x, gate)
	})
}

// GeluTanh is x * sigmoid(GeluLinear*x + GeluCubic*x³), which, unlike the form with tanh, does not cancel for x < 0.
const (
	GeluLinear = 2 * math.Sqrt2 / math.SqrtPi
	GeluCubic  = 0.044715 * GeluLinear
)

// GeluTanh sets dst to the tanh approximation of Gelu.
func GeluTanh[E kernel.Float](dst, x []E) {
	blocks(dst, x, func(dst, x, gate, _ []E) {
		for i, v := range x {
			gate[i] = v * (GeluLinear + GeluCubic*v*v)
		}
		kernel.Sigmoid(gate, gate)
		kernel.MulOrZero(dst, x, gate)
	})
}

// Softplus sets dst to log(1 + exp(x)), as max(x, 0) + log1p(exp(-|x|)).
func Softplus[E kernel.Float](dst, x []E) {
	blocks(dst, x, func(dst, x, small, sum []E) {
		for i, v := range x {
			small[i] = min(v, -v)
		}
		kernel.Exp(small, small)
		for i, e := range small {
			sum[i] = 1 + e
			small[i] = (e - (sum[i] - 1)) / sum[i] // what the sum's rounding takes from its logarithm
		}
		kernel.Log(sum, sum)
		kernel.Add(sum, sum, small)
		kernel.Relu(dst, x)
		kernel.Add(dst, dst, sum)
	})
}

// LogSigmoid sets dst to -softplus(-x).
func LogSigmoid[E kernel.Float](dst, x []E) {
	kernel.Neg(dst, x)
	Softplus(dst, dst)
	kernel.Neg(dst, dst)
}
