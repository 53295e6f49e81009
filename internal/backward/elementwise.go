// Package backward holds the ops that only gradient rules use. Each is recorded like any other, and has a rule of its own.
package backward

import (
	"math/cmplx"

	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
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
