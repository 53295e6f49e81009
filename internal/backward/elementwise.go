package backward

import (
	"math"
	"math/cmplx"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/loop"
	"github.com/gradtape/gradtape/internal/special"
	"github.com/gradtape/gradtape/tensor"
)

// MulOrZero returns a * b, or 0 where either is 0, even if the other is infinite or NaN. It is the product of the chain
// rule.
func MulOrZero(a, b *tensor.Tensor) *tensor.Tensor { return engine.Apply(mulOrZeroOp, nil, a, b) }

var mulOrZeroOp = elementwise.New("MulOrZero",
	elementwise.Binary(kernel.MulOrZero[float32]), elementwise.Binary(kernel.MulOrZero[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 {
		if a == 0 || b == 0 {
			return 0
		}
		return a * b
	}))

// DivOrZero returns MulOrZero(a, 1/b), without the rounding and the overflow of the reciprocal.
func DivOrZero(a, b *tensor.Tensor) *tensor.Tensor { return engine.Apply(divOrZeroOp, nil, a, b) }

var divOrZeroOp = elementwise.New("DivOrZero",
	elementwise.Binary(kernel.DivOrZero[float32]), elementwise.Binary(kernel.DivOrZero[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 {
		if a == 0 || cmplx.IsInf(b) {
			return 0
		}
		return a / b
	}))

// ReluGrad returns 0 where y <= 0, and g elsewhere.
func ReluGrad(g, y *tensor.Tensor) *tensor.Tensor { return engine.Apply(reluGradOp, nil, g, y) }

var reluGradOp = elementwise.New("ReluGrad",
	elementwise.Binary(kernel.ReluGrad[float32]), elementwise.Binary(kernel.ReluGrad[float64]))

// TanhGrad returns MulOrZero(g, 1 - y²).
func TanhGrad(g, y *tensor.Tensor) *tensor.Tensor { return engine.Apply(tanhGradOp, nil, g, y) }

var tanhGradOp = elementwise.New("TanhGrad",
	elementwise.Binary(kernel.TanhGrad[float32]), elementwise.Binary(kernel.TanhGrad[float64]),
	elementwise.Complex2(func(g, y complex128) complex128 {
		if g == 0 || y*y == 1 {
			return 0
		}
		return g * (1 - y*y)
	}))

// SigmoidGrad returns MulOrZero(g, y(1 - y)).
func SigmoidGrad(g, y *tensor.Tensor) *tensor.Tensor { return engine.Apply(sigmoidGradOp, nil, g, y) }

var sigmoidGradOp = elementwise.New("SigmoidGrad",
	elementwise.Binary(kernel.SigmoidGrad[float32]), elementwise.Binary(kernel.SigmoidGrad[float64]))

// GeluGrad returns MulOrZero(g, the derivative of Gelu at x).
func GeluGrad(g, x *tensor.Tensor) *tensor.Tensor { return engine.Apply(geluGradOp, nil, g, x) }

var geluGradOp = elementwise.New("GeluGrad",
	elementwise.Binary(kernel.GeluGrad[float32]), elementwise.Binary(kernel.GeluGrad[float64]))

// LeakyReluGrad returns g where x > 0, and MulOrZero(g, slope) elsewhere. attrs holds the slope.
func LeakyReluGrad(g, x *tensor.Tensor, attrs attr.List) *tensor.Tensor {
	return engine.Apply(leakyReluGradOp, attrs, g, x)
}

var leakyReluGradOp = elementwise.Configured("LeakyReluGrad", func(attrs attr.List) []elementwise.Set {
	slope := attrs.Float("slope")
	return []elementwise.Set{
		elementwise.Binary(func(dst, g, x []float32) { loop.Leak(dst, g, x, float32(slope)) }),
		elementwise.Binary(func(dst, g, x []float64) { loop.Leak(dst, g, x, slope) }),
	}
})

// Share returns the derivative of Maximum(a, b) in a: 0 where a < b, 1/2 at a tie, and 1 elsewhere.
func Share(a, b *tensor.Tensor) *tensor.Tensor { return engine.Apply(shareOp, nil, a, b) }

var shareOp = elementwise.New("Share",
	elementwise.Binary(loop.Share[float32]), elementwise.Binary(loop.Share[float64]))

// Direction returns the derivative of Hypot(a, b) in a.
func Direction(a, b *tensor.Tensor) *tensor.Tensor { return engine.Apply(directionOp, nil, a, b) }

var directionOp = elementwise.New("Direction", elementwise.Real2(special.Direction))

// LogOdds returns a - b, whose Sigmoid is the derivative of LogAddExp(a, b) in a. It is -Inf where both are -Inf, and 0
// where both are +Inf.
func LogOdds(a, b *tensor.Tensor) *tensor.Tensor { return engine.Apply(logOddsOp, nil, a, b) }

var logOddsOp = elementwise.New("LogOdds",
	elementwise.Real2(func(a, b float64) float64 {
		switch {
		case a != b:
			return a - b
		case math.IsInf(a, -1):
			return a
		}
		return 0
	}))

// Polygamma returns a derivative of Digamma, of order 1 or more.
func Polygamma(x *tensor.Tensor, order int) *tensor.Tensor {
	return engine.Apply(polygammaOp, attr.List{attr.Int("order", order)}, x)
}

var polygammaOp = elementwise.Configured("Polygamma", func(attrs attr.List) []elementwise.Set {
	order := attrs.Int("order")
	return []elementwise.Set{elementwise.Real1(func(x float64) float64 { return special.Polygamma(order, x) })}
})
