package ops

import (
	"math/cmplx"

	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// Conj returns the complex conjugate of x. A real x is returned as it is.
func Conj(x *tensor.Tensor) *tensor.Tensor { return ifComplex(conjOp, x) }

var conjOp = elementwise.New("Conj", elementwise.Complex1(cmplx.Conj))

// Real returns the real part of x. A real x is returned as it is.
func Real(x *tensor.Tensor) *tensor.Tensor { return ifComplex(realOp, x) }

var realOp = elementwise.New("Real",
	elementwise.Map1(func(z complex64) float32 { return real(z) }),
	elementwise.Map1(func(z complex128) float64 { return real(z) }))

func ifComplex(op *engine.Op, x *tensor.Tensor) *tensor.Tensor {
	if engine.Check(op.Name, x); !x.DType().IsComplex() {
		return x
	}
	return engine.Apply(op, nil, x)
}
