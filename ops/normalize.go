package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// BiasAdd adds the vector bias to x along an axis. It panics unless that axis is as long as the bias.
func BiasAdd(x, bias *tensor.Tensor, axis int) *tensor.Tensor {
	engine.Check("BiasAdd", x, bias)
	if engine.SameDType("BiasAdd", x, bias) == tensor.Bool {
		panic(engine.Errorf("BiasAdd", "dtype bool is not supported; Cast to a numeric dtype first"))
	}
	axis = engine.Axis("BiasAdd", axis, engine.Dims(x))
	checkVectorAlong("BiasAdd", "bias", bias, x, axis)
	return Add(x, vectorAlong(bias, x, axis))
}

// LayerNorm standardises x [..., n] along its last axis, to (x - mean) / sqrt(variance + epsilon), and then multiplies by
// weight [n] and adds bias [n]. Either may be nil. The variance is the mean square about the mean, and stays accurate far
// from zero. It panics if the sizes do not match, or epsilon is negative.
func LayerNorm(x, weight, bias *tensor.Tensor, epsilon float64) *tensor.Tensor {
	weight, bias = normParameters("LayerNorm", x, weight, bias, -1, epsilon)
	return engine.Apply(layerNormOp, attr.List{attr.Float("epsilon", epsilon)}, x, weight, bias)
}

var layerNormOp = engine.FloatOp("LayerNorm", normalizeRows[float32], normalizeRows[float64])

// RMSNorm returns x / sqrt(mean(x²) + epsilon) * weight, for x [..., n] and weight [n], which may be nil. The mean is along
// the last axis. It panics as [LayerNorm] does.
func RMSNorm(x, weight *tensor.Tensor, epsilon float64) *tensor.Tensor {
	weight, _ = normParameters("RMSNorm", x, weight, weight, -1, epsilon)
	return engine.Apply(rmsNormOp, attr.List{attr.Float("epsilon", epsilon)}, x, weight)
}

var rmsNormOp = engine.FloatOp("RMSNorm", normalizeRows[float32], normalizeRows[float64])

func normalizeRows[E kernel.Float](c engine.Call) engine.Tensors {
	x := c.In.At(0)
	norm := kernel.Norm[E]{X: engine.Data[E](x), Weight: engine.Data[E](c.In.At(1)), Epsilon: c.Attrs.Float("epsilon")}
	var bias []E
	if norm.Centre = c.In.Len() > 2; norm.Centre {
		bias = engine.Data[E](c.In.At(2))
	}
	y := c.NewLike(x)
	norm.Forward(engine.Data[E](y), bias)
	return engine.One(y)
}

// BatchNorm standardises each channel of x [batch, channels, ...] by its statistics over all the other axes, as [LayerNorm]
// does a row, with weight and bias [channels]. Either may be nil. Running statistics are the affair of the layer in package
// nn. It panics as LayerNorm does.
func BatchNorm(x, weight, bias *tensor.Tensor, epsilon float64) *tensor.Tensor {
	weight, bias = normParameters("BatchNorm", x, weight, bias, 1, epsilon)
	return normalizeChannels(batchNormOp, x, weight, bias, 0, epsilon)
}

var batchNormOp = engine.FloatOp("BatchNorm", normalizeRuns[float32], normalizeRuns[float64])

// GroupNorm divides the channels of x [batch, channels, ...] into groups, and standardises each group of each example as
// [LayerNorm] does a row, with weight and bias [channels]. Either may be nil. It panics as LayerNorm does, and if groups
// does not divide the channels.
func GroupNorm(x, weight, bias *tensor.Tensor, groups int, epsilon float64) *tensor.Tensor {
	weight, bias = normParameters("GroupNorm", x, weight, bias, 1, epsilon)
	if groups < 1 || x.Dim(1)%groups != 0 {
		panic(engine.Errorf("GroupNorm", "the %d channels of %v do not divide into %d groups", x.Dim(1), x.Shape(), groups))
	}
	return normalizeChannels(groupNormOp, x, weight, bias, groups, epsilon)
}

var groupNormOp = engine.FloatOp("GroupNorm", normalizeRuns[float32], normalizeRuns[float64])

// normalizeChannels is GroupNorm, or BatchNorm if groups is 0.
func normalizeChannels(op *engine.Op, x, weight, bias *tensor.Tensor, groups int, epsilon float64) *tensor.Tensor {
	// The fused kernel takes one channel of one example at a time. Below this size, ops that work across them are quicker.
	const shortestRun = 16
	view, axes := backward.ChannelSets(engine.Dims(x), groups)
	if view[3] >= shortestRun {
		return engine.Apply(op, attr.List{attr.Int("groups", groups), attr.Float("epsilon", epsilon)}, x, weight, bias)
	}
	out := engine.Widened(op.Name, engine.Several(x, weight, bias), func(in engine.Tensors) engine.Tensors {
		sets, weight, bias := Reshape(in.At(0), view[:]...), Reshape(in.At(1), view[1], view[2], 1), vectorAlong(in.At(2), x, 1)
		axes := append(axes, KeepDims)
		centred := Sub(sets, Mean(sets, axes...))
		scaled := Mul(centred, Div(weight, Sqrt(Add(Mean(Square(centred), axes...), epsilon))))
		return engine.One(Add(Reshape(scaled, engine.Dims(x)...), bias))
	})
	return out.At(0)
}

func normalizeRuns[E kernel.Float](c engine.Call) engine.Tensors {
	y := c.NewLike(c.In.At(0))
	backward.ChannelNormOf[E](&c).Forward(engine.Data[E](y), engine.Data[E](c.In.At(2)))
	return engine.One(y)
}

// normParameters checks the arguments of a normalisation, and returns ones for a nil weight and zeros for a nil bias.
func normParameters(op string, x, weight, bias *tensor.Tensor, axis int, epsilon float64) (_, _ *tensor.Tensor) {
	engine.CheckFloats(op, x)
	axis = engine.Axis(op, axis, engine.Dims(x))
	if !(epsilon >= 0) {
		panic(engine.Errorf(op, "epsilon is %v; want 0 or more", epsilon))
	}
	if weight == nil {
		weight = BroadcastTo(engine.Number(1, x), x.Dim(axis))
	}
	if bias == nil {
		bias = BroadcastTo(engine.Number(0, x), x.Dim(axis))
	}
	engine.CheckFloats(op, x, weight, bias)
	checkVectorAlong(op, "weight", weight, x, axis)
	checkVectorAlong(op, "bias", bias, x, axis)
	return weight, bias
}

func checkVectorAlong(op, role string, v, x *tensor.Tensor, axis int) {
	if v.Rank() != 1 || v.Size() != x.Dim(axis) {
		panic(engine.Errorf(op, "the %s is %v; want [%d], for axis %d of %v", role, v.Shape(), x.Dim(axis), axis, x.Shape()))
	}
}

// vectorAlong returns the vector v in a shape that broadcasts along an axis of x, counted from the start.
func vectorAlong(v, x *tensor.Tensor, axis int) *tensor.Tensor {
	if axis == x.Rank()-1 {
		return v
	}
	shape := slices.Repeat([]int{1}, x.Rank()-axis)
	shape[0] = v.Size()
	return Reshape(v, shape...)
}
