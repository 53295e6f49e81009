package backward

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/conv"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// Conv2DWeightGrad returns the gradient of a convolution's weight, which has the given shape, from its images and the
// gradient of its results. attrs are the convolution's.
func Conv2DWeightGrad(images, results *tensor.Tensor, shape []int, attrs attr.List) *tensor.Tensor {
	return engine.Apply(conv2DWeightGradOp, append(slices.Clip(attrs), attr.Shape("shape", shape...)), images, results)
}

var conv2DWeightGradOp = &engine.Op{Name: "Conv2DWeightGrad", Kernel: func(c engine.Call) engine.Tensors {
	images, results := c.In.At(0), c.In.At(1)
	weight := c.New(images.DType(), c.Attrs.Shape("shape")...)
	g := conv.NewGeometry(engine.Dims(images), engine.Dims(weight), engine.Dims(results), c.Attrs)
	if weight.DType() == tensor.Float32 {
		conv.WeightGradient(g, engine.Data[float32](weight), engine.Data[float32](images), engine.Data[float32](results))
	} else {
		conv.WeightGradient(g, engine.Data[float64](weight), engine.Data[float64](images), engine.Data[float64](results))
	}
	return engine.One(weight)
}}

// MaxPool2DGrad returns images of the given shape that are zero, but for g added in at the places of the maxima. attrs are the
// pooling's.
func MaxPool2DGrad(g, places *tensor.Tensor, shape []int, attrs attr.List) *tensor.Tensor {
	return engine.Apply(maxPool2DGradOp, append(slices.Clip(attrs), attr.Shape("shape", shape...)), g, places)
}

var maxPool2DGradOp = &engine.Op{Name: "MaxPool2DGrad", Kernel: func(c engine.Call) engine.Tensors {
	g, places := c.In.At(0), engine.Data[int32](c.In.At(1))
	images := c.New(g.DType(), c.Attrs.Shape("shape")...)
	p := conv.NewPooling(engine.Dims(images), engine.Dims(g), c.Attrs)
	if g.DType() == tensor.Float32 {
		conv.Unpool(p, engine.Data[float32](images), engine.Data[float32](g), places)
	} else {
		conv.Unpool(p, engine.Data[float64](images), engine.Data[float64](g), places)
	}
	return engine.One(images)
}}
