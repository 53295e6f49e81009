package ops

import (
	"math"
	"math/cmplx"

	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/loop"
	"github.com/gradtape/gradtape/internal/special"
	"github.com/gradtape/gradtape/tensor"
)

// Sqrt returns the square root of x. Its gradient at 0 is infinite, but a zero upstream gradient times that is
// zero, so Square(Sqrt(x)) has gradient 0 at 0.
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
	elementwise.Complex1(special.ComplexLog))

// Tanh returns the hyperbolic tangent of x.
func Tanh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(tanhOp, nil, x) }

var tanhOp = elementwise.New("Tanh",
	elementwise.Unary(kernel.Tanh[float32]), elementwise.Unary(kernel.Tanh[float64]),
	elementwise.Complex1(special.ComplexTanh))

// Sin returns the sine of x, in radians.
func Sin(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(sinOp, nil, x) }

var sinOp = elementwise.New("Sin",
	elementwise.Real1(math.Sin), elementwise.Complex1(cmplx.Sin))

// Cos returns the cosine of x, in radians.
func Cos(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(cosOp, nil, x) }

var cosOp = elementwise.New("Cos",
	elementwise.Real1(math.Cos), elementwise.Complex1(cmplx.Cos))

// Tan returns the tangent of x, in radians.
func Tan(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(tanOp, nil, x) }

var tanOp = elementwise.New("Tan", elementwise.Real1(math.Tan), elementwise.Complex1(special.ComplexTan))

// Asin returns the arcsine of the float x. It is NaN outside [-1, 1], and has an infinite gradient at ±1.
func Asin(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(asinOp, nil, x) }

var asinOp = elementwise.New("Asin", elementwise.Real1(special.Asin))

// Acos returns the arccosine of the float x. It is NaN outside [-1, 1], and has an infinite gradient at ±1.
func Acos(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(acosOp, nil, x) }

var acosOp = elementwise.New("Acos", elementwise.Real1(special.Acos))

// Atan returns the arctangent of the float x.
func Atan(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(atanOp, nil, x) }

var atanOp = elementwise.New("Atan", elementwise.Real1(math.Atan))

// Atan2 returns the angle, in [-π, π], of the point whose ordinate is a and whose abscissa is b. Its gradient at the
// origin is 0.
func Atan2[A, B Operand](a A, b B) *tensor.Tensor { return binary(atan2Op, a, b) }

var atan2Op = elementwise.New("Atan2", elementwise.Real2(math.Atan2))

// Hypot returns sqrt(a² + b²) for floats, without overflow or underflow on the way. Its gradient at the origin is 0.
func Hypot[A, B Operand](a A, b B) *tensor.Tensor { return binary(hypotOp, a, b) }

var hypotOp = elementwise.New("Hypot", elementwise.Real2(math.Hypot))

// Sinh returns the hyperbolic sine of x.
func Sinh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(sinhOp, nil, x) }

var sinhOp = elementwise.New("Sinh", elementwise.Real1(special.Sinh), elementwise.Complex1(cmplx.Sinh))

// Cosh returns the hyperbolic cosine of x.
func Cosh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(coshOp, nil, x) }

var coshOp = elementwise.New("Cosh", elementwise.Real1(special.Cosh), elementwise.Complex1(cmplx.Cosh))

// Asinh returns the inverse hyperbolic sine of the float x.
func Asinh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(asinhOp, nil, x) }

var asinhOp = elementwise.New("Asinh", elementwise.Real1(math.Asinh))

// Acosh returns the inverse hyperbolic cosine of the float x. It is NaN below 1, and has an infinite gradient at 1.
func Acosh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(acoshOp, nil, x) }

var acoshOp = elementwise.New("Acosh", elementwise.Real1(math.Acosh))

// Atanh returns the inverse hyperbolic tangent of the float x. It is infinite at ±1, and NaN beyond.
func Atanh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(atanhOp, nil, x) }

var atanhOp = elementwise.New("Atanh", elementwise.Real1(math.Atanh))

// Rsqrt returns 1 / Sqrt(x).
func Rsqrt(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(rsqrtOp, nil, x) }

var rsqrtOp = elementwise.New("Rsqrt",
	elementwise.Unary(loop.Rsqrt[float32]), elementwise.Unary(loop.Rsqrt[float64]),
	elementwise.Complex1(func(z complex128) complex128 { return 1 / cmplx.Sqrt(z) }))

// Expm1 returns Exp(x) - 1 for a float x, accurately near 0.
func Expm1(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(expm1Op, nil, x) }

var expm1Op = elementwise.New("Expm1", elementwise.Real1(math.Expm1))

// Log1p returns Log(1 + x), accurately near 0.
func Log1p(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(log1pOp, nil, x) }

var log1pOp = elementwise.New("Log1p", elementwise.Real1(math.Log1p), elementwise.Complex1(special.ComplexLog1p))

// Log2 returns the binary logarithm of the float x.
func Log2(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(log2Op, nil, x) }

var log2Op = elementwise.New("Log2", elementwise.Real1(special.Log2))

// Log10 returns the decimal logarithm of the float x.
func Log10(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(log10Op, nil, x) }

var log10Op = elementwise.New("Log10", elementwise.Real1(special.Log10))

// LogAddExp returns Log(Exp(a) + Exp(b)) for floats, without overflow. Where both are -Inf it is -Inf, with zero gradient.
func LogAddExp[A, B Operand](a A, b B) *tensor.Tensor { return binary(logAddExpOp, a, b) }

var logAddExpOp = elementwise.New("LogAddExp", elementwise.Real2(special.LogAddExp))

// XLogY returns a * Log(b) for floats, or 0 where a is 0 and b is not NaN. Where a is 0 and b is not positive, both
// gradients are 0.
func XLogY[A, B Operand](a A, b B) *tensor.Tensor { return binary(xLogYOp, a, b) }

var xLogYOp = elementwise.New("XLogY", elementwise.Real2(special.XLogY))

// Erf returns the error function of the float x.
func Erf(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(erfOp, nil, x) }

var erfOp = elementwise.New("Erf",
	elementwise.Unary(kernel.Erf[float32]), elementwise.Unary(kernel.Erf[float64]))

// Erfc returns 1 - Erf(x), accurately for large x.
func Erfc(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(erfcOp, nil, x) }

var erfcOp = elementwise.New("Erfc", elementwise.Real1(math.Erfc))

// Erfinv returns the inverse of Erf. It is infinite at ±1, and NaN beyond.
func Erfinv(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(erfinvOp, nil, x) }

var erfinvOp = elementwise.New("Erfinv", elementwise.Real1(math.Erfinv))

// Lgamma returns the logarithm of the magnitude of the gamma function of the float x. It is +Inf at 0, -1, -2 and so on.
func Lgamma(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(lgammaOp, nil, x) }

var lgammaOp = elementwise.New("Lgamma", elementwise.Real1(special.Lgamma))

// Digamma returns the derivative of Lgamma. It is -Inf at 0, and NaN at the negative whole numbers.
func Digamma(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(digammaOp, nil, x) }

var digammaOp = elementwise.New("Digamma", elementwise.Real1(special.Digamma))
