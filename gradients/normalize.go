package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var normalizeRules = table{
	"LayerNorm": rowNormRule(true),
	"RMSNorm":   rowNormRule(false),
	"BatchNorm": channelNormRule,
	"GroupNorm": channelNormRule,
}

func rowNormRule(centre bool) *engine.Rule {
	return fused(inputs, func(c *Context) engine.Tensors {
		return backward.NormGrad(c.g(), c.x(), c.Input(1), c.Attrs().Float("epsilon"), centre)
	}, func(c *Context) engine.Tensors {
		return engine.Several(normFormula(c.g(), c.x(), c.Input(1), c.Attrs().Float("epsilon"), centre, -1))
	})
}

var channelNormRule = fused(inputs, func(c *Context) engine.Tensors {
	return backward.ChannelNormGrad(c.g(), c.x(), c.Input(1), c.Attrs())
}, func(c *Context) engine.Tensors {
	view, axes := backward.ChannelSets(c.dims(0), c.Attrs().Int("groups"))
	g, x, weight := ops.Reshape(c.g(), view[:]...), ops.Reshape(c.x(), view[:]...), ops.Reshape(c.Input(1), view[1], view[2], 1)
	dx, dWeight, dBias := normFormula(g, x, weight, c.Attrs().Float("epsilon"), true, axes...)
	return engine.Several(reshaped(dx, c.dims(0)...), reshaped(dWeight, c.dims(1)...), reshaped(dBias, c.dims(1)...))
})

// normFormula returns the gradients of x, standardised along the axes, times weight, plus a bias of the weight's shape.
func normFormula(g, x, weight *tensor.Tensor, epsilon float64, centre bool, axes ...int) (dx, dWeight, dBias *tensor.Tensor) {
	axes = append(axes, ops.KeepDims)
	dUnit := chain(g, weight)
	if centre {
		x, dUnit = ops.Sub(x, ops.Mean(x, axes...)), ops.Sub(dUnit, ops.Mean(dUnit, axes...))
	}
	size := ops.Sqrt(ops.Add(ops.Mean(ops.Square(x), axes...), epsilon))
	unit := ops.Div(x, size)
	dx = chainOver(ops.Sub(dUnit, chain(ops.Mean(chain(dUnit, unit), axes...), unit)), size)
	return dx, sumTo(chain(g, unit), engine.Dims(weight)), sumTo(g, engine.Dims(weight))
}
