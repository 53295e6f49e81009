package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var elementaryRules = table{
	"Sqrt": each(outputs, func(c *Context) *tensor.Tensor { return chainOver(c.g(), ops.Mul(2, c.y())) }),
	"Exp":  each(outputs, func(c *Context) *tensor.Tensor { return chain(c.g(), c.y()) }),
	"Log":  each(inputs, func(c *Context) *tensor.Tensor { return chainOver(c.g(), c.x()) }),
	"Tanh": each(outputs, func(c *Context) *tensor.Tensor { return backward.TanhGrad(c.g(), ops.Conj(c.y())) }),
	"Sin":  each(inputs, func(c *Context) *tensor.Tensor { return chain(c.g(), ops.Cos(c.x())) }),
	"Cos":  each(inputs, func(c *Context) *tensor.Tensor { return chain(c.g(), ops.Neg(ops.Sin(c.x()))) }),
}
