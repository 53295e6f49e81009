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

// Imag returns the imaginary part of x, which is 0 if x is a float.
func Imag(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(imagOp, nil, x) }

var imagOp = elementwise.New("Imag",
	elementwise.Map1(func(z complex64) float32 { return imag(z) }),
	elementwise.Map1(func(z complex128) float64 { return imag(z) }),
	elementwise.Real1(func(float64) float64 { return 0 }))

// Complex returns a + bi for floats a and b. It is Complex128 if they are Float64, and otherwise Complex64.
func Complex[A, B Operand](a A, b B) *tensor.Tensor { return binary(complexOp, a, b) }

var complexOp = elementwise.New("Complex",
	elementwise.Map2(func(a, b float32) complex64 { return complex(a, b) }),
	elementwise.Map2(func(a, b float64) complex128 { return complex(a, b) }))

// Angle returns the argument of x, in [-π, π]. For a float that is π where x is negative, and 0 elsewhere. Its gradient at
// 0 is 0.
func Angle(x *tensor.Tensor) *tensor.Tensor {
	switch engine.Check("Angle", x); {
	case x.DType().IsComplex():
		return Atan2(Imag(x), Real(x))
	case x.DType().IsFloat():
		return Atan2(0, Add(x, 0)) // adding turns -0 into 0
	}
	panic(engine.Errorf("Angle", "dtype %v is not supported; Cast to a float or complex dtype", x.DType()))
}
