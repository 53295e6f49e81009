package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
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
	axes := []int{KeepDims, 0}
	for axis := 2; axis < x.Rank(); axis++ {
		axes = append(axes, axis)
	}
	return perChannel("BatchNorm", x, weight, bias, func(x, weight *tensor.Tensor) *tensor.Tensor {
		centred := Sub(x, Mean(x, axes...))
		return Mul(centred, Div(weight, Sqrt(Add(Mean(Square(centred), axes...), epsilon))))
	})
}

// GroupNorm divides the channels of x [batch, channels, ...] into groups, and standardises each group of each example as
// [LayerNorm] does a row, with weight and bias [channels]. Either may be nil. It panics as LayerNorm does, and if groups
// does not divide the channels.
func GroupNorm(x, weight, bias *tensor.Tensor, groups int, epsilon float64) *tensor.Tensor {
	weight, bias = normParameters("GroupNorm", x, weight, bias, 1, epsilon)
	if groups < 1 || x.Dim(1)%groups != 0 {
		panic(engine.Errorf("GroupNorm", "the %d channels of %v do not divide into %d groups", x.Dim(1), x.Shape(), groups))
	}
	return perChannel("GroupNorm", x, weight, bias, func(x, weight *tensor.Tensor) *tensor.Tensor {
		grouped := Reshape(x, x.Dim(0), groups, engine.Count(engine.Dims(x)[1:])/groups)
		return Mul(Reshape(LayerNorm(grouped, nil, nil, epsilon), engine.Dims(x)...), weight)
	})
}

// perChannel returns scale(x, weight) + bias, with the weight and the bias laid along the channels.
func perChannel(op string, x, weight, bias *tensor.Tensor, scale func(x, weight *tensor.Tensor) *tensor.Tensor) *tensor.Tensor {
	out := engine.Widened(op, engine.Several(x, weight, bias), func(in engine.Tensors) engine.Tensors {
		return engine.One(Add(scale(in.At(0), vectorAlong(in.At(1), x, 1)), vectorAlong(in.At(2), x, 1)))
	})
	return out.At(0)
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
