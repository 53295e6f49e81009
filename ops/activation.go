package ops

import (
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/loop"
	"github.com/gradtape/gradtape/tensor"
)

// Relu returns the greater of x and 0. NaN survives, and the gradient at 0 is 0.
func Relu(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(reluOp, nil, x) }

var reluOp = elementwise.New("Relu",
	elementwise.Unary(kernel.Relu[float32]), elementwise.Unary(kernel.Relu[float64]),
	elementwise.Integer1(func(x int64) int64 { return max(x, 0) }))

// LeakyRelu returns the float x where it is positive, and slope * x elsewhere. The gradient at 0 is slope.
// It panics unless slope is finite.
func LeakyRelu(x *tensor.Tensor, slope float64) *tensor.Tensor {
	return engine.Apply(leakyReluOp, finiteAttr("LeakyRelu", "slope", slope), x)
}

var leakyReluOp = elementwise.Configured("LeakyRelu", func(attrs attr.List) []elementwise.Set {
	slope := attrs.Float("slope")
	return []elementwise.Set{
		elementwise.Unary(func(dst, x []float32) { loop.Leak(dst, x, x, float32(slope)) }),
		elementwise.Unary(func(dst, x []float64) { loop.Leak(dst, x, x, slope) }),
	}
})

// Elu returns the float x where it is positive, and alpha * (Exp(x) - 1) elsewhere. The gradient at 0 is alpha.
// It panics unless alpha is finite.
func Elu(x *tensor.Tensor, alpha float64) *tensor.Tensor {
	return engine.Apply(eluOp, finiteAttr("Elu", "alpha", alpha), x)
}

var eluOp = elementwise.Configured("Elu", func(attrs attr.List) []elementwise.Set {
	alpha := attrs.Float("alpha")
	return []elementwise.Set{elementwise.Real1(func(x float64) float64 {
		if x > 0 {
			return x
		}
		return alpha * math.Expm1(x)
	})}
})

func finiteAttr(op, name string, value float64) attr.List {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		panic(engine.Errorf(op, "%s is %v; want a finite number", name, value))
	}
	return attr.List{attr.Float(name, value)}
}

// Sigmoid returns 1 / (1 + Exp(-x)) for a float x.
func Sigmoid(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(sigmoidOp, nil, x) }

var sigmoidOp = elementwise.New("Sigmoid",
	elementwise.Unary(kernel.Sigmoid[float32]), elementwise.Unary(kernel.Sigmoid[float64]))

// LogSigmoid returns Log(Sigmoid(x)) for a float x, accurately in both tails.
func LogSigmoid(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(logSigmoidOp, nil, x) }

var logSigmoidOp = elementwise.New("LogSigmoid",
	elementwise.Unary(loop.LogSigmoid[float32]), elementwise.Unary(loop.LogSigmoid[float64]))

// Softplus returns Log(1 + Exp(x)) for a float x, accurately in both tails.
func Softplus(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(softplusOp, nil, x) }

var softplusOp = elementwise.New("Softplus",
	elementwise.Unary(loop.Softplus[float32]), elementwise.Unary(loop.Softplus[float64]))

// Silu returns x * Sigmoid(x) for a float x. It is 0 at -Inf.
func Silu(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(siluOp, nil, x) }

var siluOp = elementwise.New("Silu",
	elementwise.Unary(loop.Silu[float32]), elementwise.Unary(loop.Silu[float64]))

// Gelu returns the float x times the standard normal distribution function at x. It is 0 at -Inf.
func Gelu(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(geluOp, nil, x) }

var geluOp = elementwise.New("Gelu",
	elementwise.Unary(kernel.Gelu[float32]), elementwise.Unary(kernel.Gelu[float64]))

// GeluTanh returns x/2 * (1 + Tanh(sqrt(2/π) * (x + 0.044715 x³))), an approximation of Gelu. It is 0 at -Inf.
func GeluTanh(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(geluTanhOp, nil, x) }

var geluTanhOp = elementwise.New("GeluTanh",
	elementwise.Unary(loop.GeluTanh[float32]), elementwise.Unary(loop.GeluTanh[float64]))
