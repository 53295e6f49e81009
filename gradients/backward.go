package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var backwardRules = table{
	"MulOrZero": productRule,
	"DivOrZero": quotientRule,
	"ReluGrad": each(others,
		func(c *Context) *tensor.Tensor { return backward.ReluGrad(c.g(), c.Input(1)) },
		func(c *Context) *tensor.Tensor { return c.zeros(1) }),
	"TanhGrad": each(inputs,
		func(c *Context) *tensor.Tensor { return backward.TanhGrad(c.g(), ops.Conj(c.Input(1))) },
		func(c *Context) *tensor.Tensor {
			return chain(c.g(), backward.MulOrZero(c.Input(0), ops.Mul(-2, c.Input(1))))
		}),
	"Assemble": whole(indices, takeApart),
}

func takeApart(c *Context) []*tensor.Tensor {
	grads := c.results()
	for p := range backward.Places(c.Attrs()) {
		switch {
		case !c.Needs(p.Input):
		case p.Step == 0:
			grads[p.Input] = ops.Gather(c.g(), c.Input(p.Input+1), p.Axis)
		default:
			reach := max((c.dims(p.Input)[p.Axis]-1)*p.Step+1, 0)
			grads[p.Input] = ops.StridedSlice(c.g(), p.Axis, p.Start, p.Start+reach, p.Step)
		}
	}
	return grads
}
