package gradients

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var reduceRules = table{
	"Sum": each(shapes, func(c *Context) *tensor.Tensor { return c.spread(c.g()) }),
	"Mean": each(shapes, func(c *Context) *tensor.Tensor {
		return c.spread(ops.Div(c.g(), engine.Count(c.dims(0))/max(c.g().Size(), 1)))
	}),
}

// kept returns t, which has the shape of a reduction's output, with the reduced axes put back at size 1.
func (c *Context) kept(t *tensor.Tensor) *tensor.Tensor {
	if t.Rank() == 0 {
		return t
	}
	var room [8]int
	return reshaped(t, engine.NewAxes(c.Op(), c.Attrs().Ints("axes"), c.dims(0)).Shape(room[:0], c.dims(0), true)...)
}

// spread repeats t, which has the shape of a reduction's output, along the reduced axes.
func (c *Context) spread(t *tensor.Tensor) *tensor.Tensor {
	return ops.BroadcastTo(c.kept(t), c.dims(0)...)
}
