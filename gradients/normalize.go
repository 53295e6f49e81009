package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
)

var normalizeRules = table{
	"LayerNorm": normalizeRule(true),
	"RMSNorm":   normalizeRule(false),
}

func normalizeRule(centre bool) *engine.Rule {
	return fused(inputs, func(c *Context) engine.Tensors {
		return backward.NormGrad(c.g(), c.x(), c.Input(1), c.Attrs().Float("epsilon"), centre)
	}, func(c *Context) engine.Tensors {
		x, g := c.x(), chain(c.g(), c.Input(1))
		if centre {
			x, g = ops.Sub(x, ops.Mean(x, -1, ops.KeepDims)), ops.Sub(g, ops.Mean(g, -1, ops.KeepDims))
		}
		size := ops.Sqrt(ops.Add(ops.Mean(ops.Square(x), -1, ops.KeepDims), c.Attrs().Float("epsilon")))
		unit := ops.Div(x, size)
		dx := chainOver(ops.Sub(g, chain(ops.Mean(chain(g, unit), -1, ops.KeepDims), unit)), size)
		return engine.Several(dx, sumTo(chain(c.g(), unit), c.dims(1)), sumTo(c.g(), c.dims(1)))
	})
}
