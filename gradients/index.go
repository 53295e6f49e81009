package gradients

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

var indexRules = table{
	"Slice": each(shapes, func(c *Context) *tensor.Tensor {
		axis, start := c.axis(), c.Attrs().Int("start")
		if start < 0 {
			start += c.dims(0)[axis]
		}
		return c.piece(engine.Piece{Values: c.g(), Axis: axis, Start: start, Step: c.Attrs().Int("step")})
	}),
	"Gather": each(indices, func(c *Context) *tensor.Tensor {
		return c.piece(engine.Piece{Values: c.g(), Axis: c.axis(), Indices: c.Input(1)})
	}, nil),
}

// axis returns the attribute of that name, as an axis of the first input counted from the start.
func (c *Context) axis() int { return engine.Axis(c.Op(), c.Attrs().Int("axis"), c.dims(0)) }
