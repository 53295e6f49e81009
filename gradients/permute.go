package gradients

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var permuteRules = table{
	"Transpose": each(shapes, func(c *Context) *tensor.Tensor {
		var room [8]int
		order := c.Attrs().Ints("order")
		inverse := append(room[:0], order...)
		for i, axis := range order {
			inverse[engine.Axis(c.Op(), axis, c.dims(0))] = i
		}
		return ops.Transpose(c.g(), inverse...)
	}),
	"Flip": each(shapes, func(c *Context) *tensor.Tensor { return ops.Flip(c.g(), c.Attrs().Ints("axes")...) }),
}
