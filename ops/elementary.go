package ops

import (
	"math"
	"math/cmplx"

	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// Sqrt returns the square root of x. Its gradient at 0 is infinite.
func Sqrt(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(sqrtOp, nil, x) }

var sqrtOp = elementwise.New("Sqrt",
	elementwise.Unary(kernel.Sqrt[float32]), elementwise.Unary(kernel.Sqrt[float64]),
	elementwise.Complex1(cmplx.Sqrt))

// Exp returns e to the power x.
func Exp(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(expOp, nil, x) }

var expOp = elementwise.New("Exp",
	elementwise.Unary(kernel.Exp[float32]), elementwise.Unary(kernel.Exp[float64]),
	elementwise.Complex1(cmplx.Exp))

// Log returns the natural logarithm of x.
func Log(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(logOp, nil, x) }

var logOp = elementwise.New("Log",
	elementwise.Unary(kernel.Log[float32]), elementwise.Unary(kernel.Log[float64]),
	elementwise.Complex1(cmplx.Log))

// Tanh returns the hyperbolic tangent of x.
func Tanh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(tanhOp, nil, x) }

var tanhOp = elementwise.New("Tanh",
	elementwise.Unary(kernel.Tanh[float32]), elementwise.Unary(kernel.Tanh[float64]),
	elementwise.Complex1(cmplx.Tanh))

// Sin returns the sine of x, in radians.
func Sin(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(sinOp, nil, x) }

var sinOp = elementwise.New("Sin",
	elementwise.Real1(math.Sin), elementwise.Complex1(cmplx.Sin))

// Cos returns the cosine of x, in radians.
func Cos(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(cosOp, nil, x) }

var cosOp = elementwise.New("Cos",
	elementwise.Real1(math.Cos), elementwise.Complex1(cmplx.Cos))
