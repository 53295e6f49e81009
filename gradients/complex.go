package gradients

import (
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var complexRules = table{
	"Conj": each(shapes, func(c *Context) *tensor.Tensor { return ops.Conj(c.g()) }),
	"Real": each(shapes, func(c *Context) *tensor.Tensor { return ops.Cast(c.g(), c.dtype(0)) }),
}
