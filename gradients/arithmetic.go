package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var arithmeticRules = table{
	"Add":    each(shapes, upstream, upstream),
	"Sub":    each(shapes, upstream, negated),
	"Mul":    productRule,
	"Div":    quotientRule,
	"Neg":    each(shapes, negated),
	"Square": each(inputs, func(c *Context) *tensor.Tensor { return chain(c.g(), ops.Mul(2, c.x())) }),
}

func negated(c *Context) *tensor.Tensor { return ops.Neg(c.g()) }

var productRule = each(others,
	func(c *Context) *tensor.Tensor { return chain(c.g(), c.Input(1)) },
	func(c *Context) *tensor.Tensor { return chain(c.g(), c.Input(0)) })

var quotientRule = each(inputs|outputs,
	func(c *Context) *tensor.Tensor { return chainOver(c.g(), c.Input(1)) },
	func(c *Context) *tensor.Tensor { return ops.Neg(chain(c.g(), backward.DivOrZero(c.y(), c.Input(1)))) })
