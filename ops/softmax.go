package ops

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// Softmax returns exp(x) divided by its sum along an axis, without overflow. Where x is -Inf all along the axis, the result
// and the gradient are zeros. It panics if the axis is out of range, or x is not of a float dtype.
func Softmax(x *tensor.Tensor, axis int) *tensor.Tensor { return applyAlong(softmaxOp, x, axis) }

var softmaxOp = engine.FloatOp("Softmax", byRows(kernel.Softmax[float32]), byRows(kernel.Softmax[float64]))

// LogSoftmax returns the logarithm of [Softmax], and is accurate where that underflows. Where x is -Inf all along the axis,
// the result is -Inf and the gradient is zeros. It panics as Softmax does.
func LogSoftmax(x *tensor.Tensor, axis int) *tensor.Tensor { return applyAlong(logSoftmaxOp, x, axis) }

var logSoftmaxOp = engine.FloatOp("LogSoftmax", byRows(kernel.LogSoftmax[float32]), byRows(kernel.LogSoftmax[float64]))

// applyAlong runs an op that works along the last axis along another.
func applyAlong(op *engine.Op, x *tensor.Tensor, axis int) *tensor.Tensor {
	engine.CheckFloats(op.Name, x)
	axis, last := engine.Axis(op.Name, axis, engine.Dims(x)), x.Rank()-1
	if axis == last {
		return engine.Apply(op, nil, x)
	}
	order := make([]int, x.Rank())
	for i := range order {
		order[i] = i
	}
	order[axis], order[last] = last, axis
	return Transpose(engine.Apply(op, nil, Transpose(x, order...)), order...)
}

func byRows[E kernel.Float](f func(dst, x []E, n int)) func(engine.Call) engine.Tensors {
	return func(c engine.Call) engine.Tensors {
		x := c.In.At(0)
		y := c.NewLike(x)
		f(engine.Data[E](y), engine.Data[E](x), x.Dim(-1))
		return engine.One(y)
	}
}
