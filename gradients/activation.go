package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/tensor"
)

var activationRules = table{
	"Relu": each(outputs, func(c *Context) *tensor.Tensor { return backward.ReluGrad(c.g(), c.y()) }),
}
