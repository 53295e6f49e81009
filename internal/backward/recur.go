package backward

import (
	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Recur solves y[i] = b[i] + MulOrZero(a[i], y[i-1]) along an axis, which is counted from the start. In reverse it solves
// the transpose, y[i] = b[i] + MulOrZero(a[i+1], y[i+1]). It gives the derivatives of products at every order, without a
// division. a and b have one shape.
func Recur(a, b *tensor.Tensor, axis int, reverse bool) *tensor.Tensor {
	return engine.Apply(recurOp, attr.List{attr.Int("axis", axis), attr.Bool("reverse", reverse)}, a, b)
}

var recurOp = &engine.Op{Name: "Recur", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	if c.In.At(0).DType().IsComplex() {
		return engine.One(recur[complex128](&c, tensor.Complex128))
	}
	return engine.One(recur[float64](&c, tensor.Float64))
}}

func recur[E float64 | complex128](c *engine.Call, wide tensor.DType) *tensor.Tensor {
	dims, reverse := engine.Dims(c.In.At(0)), c.Attrs.Bool("reverse")
	_, n, inner := engine.Around(dims, c.Attrs.Int("axis"))
	result := c.New(wide, dims...)
	strided.Clone(result, engine.Cast(c.In.At(1), wide))
	a, y := engine.Data[E](engine.Cast(c.In.At(0), wide)), engine.Data[E](result)
	for block := n * inner; len(y) > 0; a, y = a[block:], y[block:] {
		for step := inner; step < block; step++ {
			to, from := step, step-inner
			if reverse {
				to, from = block-1-to, block-1-from
			}
			if factor := a[max(to, from)]; factor != 0 && y[from] != 0 {
				y[to] += factor * y[from]
			}
		}
	}
	return engine.Cast(result, c.In.At(0).DType())
}
