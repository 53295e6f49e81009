package backward

import (
	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// NormGrad returns the gradients of ops.LayerNorm's inputs, or of ops.RMSNorm's if centre is not set. It has no rule, and
// serves a backward pass that nothing records.
func NormGrad(g, x, weight *tensor.Tensor, epsilon float64, centre bool) engine.Tensors {
	attrs := attr.List{attr.Float("epsilon", epsilon), attr.Bool("centre", centre)}
	return engine.Run(engine.Call{Op: normGradOp, Attrs: attrs, In: engine.Several(g, x, weight)})
}

var normGradOp = engine.FloatOp("NormGrad", normGrad[float32], normGrad[float64])

func normGrad[E kernel.Float](c engine.Call) engine.Tensors {
	g, x, weight := c.In.At(0), c.In.At(1), c.In.At(2)
	dx, dWeight, dBias := c.NewLike(x), c.NewLike(weight), c.NewLike(weight)
	kernel.Norm[E]{
		X: engine.Data[E](x), Weight: engine.Data[E](weight), Centre: c.Attrs.Bool("centre"), Epsilon: c.Attrs.Float("epsilon"),
	}.Backward(engine.Data[E](dx), engine.Data[E](dWeight), engine.Data[E](dBias), engine.Data[E](g))
	return engine.Several(dx, dWeight, dBias)
}

// ChannelSets returns dims [batch, channels, ...] as [batch, groups, channels of a group, the rest], and the axes of that
// along which ops.GroupNorm takes its statistics. If groups is 0 it does so for ops.BatchNorm.
func ChannelSets(dims []int, groups int) (view [4]int, axes []int) {
	if groups == 0 {
		return [4]int{dims[0], dims[1], 1, engine.Count(dims[2:])}, []int{0, 3}
	}
	return [4]int{dims[0], groups, dims[1] / groups, engine.Count(dims[2:])}, []int{2, 3}
}

// ChannelNormOf returns what a call of ops.BatchNorm or ops.GroupNorm describes, or one of their gradient.
func ChannelNormOf[E kernel.Float](c *engine.Call) kernel.ChannelNorm[E] {
	x := c.In.At(0)
	return kernel.ChannelNorm[E]{
		X: engine.Data[E](x), Weight: engine.Data[E](c.In.At(1)), Batch: x.Dim(0), Run: engine.Count(engine.Dims(x)[2:]),
		Groups: c.Attrs.Int("groups"), Epsilon: c.Attrs.Float("epsilon"),
	}
}

// ChannelNormGrad is [NormGrad] for the call of ops.BatchNorm or ops.GroupNorm that has the given attributes.
func ChannelNormGrad(g, x, weight *tensor.Tensor, attrs attr.List) engine.Tensors {
	return engine.Run(engine.Call{Op: channelNormGradOp, Attrs: attrs, In: engine.Several(x, weight, g)})
}

var channelNormGradOp = engine.FloatOp("ChannelNormGrad", channelNormGrad[float32], channelNormGrad[float64])

func channelNormGrad[E kernel.Float](c engine.Call) engine.Tensors {
	dx, dWeight, dBias := c.NewLike(c.In.At(0)), c.NewLike(c.In.At(1)), c.NewLike(c.In.At(1))
	ChannelNormOf[E](&c).Backward(engine.Data[E](dx), engine.Data[E](dWeight), engine.Data[E](dBias), engine.Data[E](c.In.At(2)))
	return engine.Several(dx, dWeight, dBias)
}
