package gradients

import (
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var randomRules = table{
	"Dropout": each(indices, func(c *Context) *tensor.Tensor { return ops.Dropout(c.g(), c.Input(1), c.Attrs().Float("rate")) }, nil),
}
