package ops

import (
	"cmp"
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/conv"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// Pool2DOptions says how a window moves over an image. Each pair is a height and a width.
type Pool2DOptions struct {
	Window  [2]int // 0 means 2
	Stride  [2]int // 0 means the window's size
	Padding [2]int // on each side; at most half the window
}

// check returns the window, and the shape of the result of pooling x.
func (o Pool2DOptions) check(op string, x *tensor.Tensor) (conv.Window, [4]int) {
	engine.CheckFloats(op, x)
	dims := engine.Dims(x)
	if len(dims) != 4 || dims[2]*dims[3] == 0 || dims[2]*dims[3] > math.MaxInt32 {
		panic(engine.Errorf(op, "x is %v; want [batch channel height width], with 1 to %d pixels in a channel", dims, math.MaxInt32))
	}
	w := conv.Window{Padding: o.Padding, Dilation: [2]int{1, 1}}
	for axis := range 2 {
		w.Kernel[axis] = cmp.Or(o.Window[axis], 2)
		w.Stride[axis] = cmp.Or(o.Stride[axis], w.Kernel[axis])
	}
	shape := convolvedShape(op, dims, []int{dims[1], dims[1]}, w, 1)
	if 2*w.Padding[0] > w.Kernel[0] || 2*w.Padding[1] > w.Kernel[1] {
		panic(engine.Errorf(op, "padding %v is more than half the window %v", w.Padding, w.Kernel))
	}
	return w, shape
}

// MaxPool2D returns the greatest pixel in each window of x [batch, channel, height, width], with sizes as in [Conv2D].
// Padding is never chosen, NaN survives, and the gradient goes to the first of tied pixels.
// It panics if the window is larger than the padded image.
func MaxPool2D(x *tensor.Tensor, o Pool2DOptions) *tensor.Tensor {
	w, _ := o.check(maxPool2DOp.Name, x)
	attrs := attr.List{attr.Ints("window", w.Kernel[:]...), attr.Ints("stride", w.Stride[:]...), attr.Ints("padding", w.Padding[:]...)}
	out := engine.Run(engine.Call{Op: maxPool2DOp, Attrs: attrs, In: engine.One(x)})
	return out.At(0)
}

// maxPool2DOp has a second result for its rule: where in its channel each maximum lies.
var maxPool2DOp = &engine.Op{Name: "MaxPool2D", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	o := Pool2DOptions{[2]int(c.Attrs.Ints("window")), [2]int(c.Attrs.Ints("stride")), [2]int(c.Attrs.Ints("padding"))}
	_, shape := o.check(c.Op.Name, x)
	y, places := c.New(x.DType(), shape[:]...), c.New(tensor.Int32, shape[:]...)
	p := conv.NewPooling(engine.Dims(x), shape[:], c.Attrs)
	if x.DType() == tensor.Float32 {
		conv.MaxPool(p, engine.Data[float32](y), engine.Data[int32](places), engine.Data[float32](x))
	} else {
		conv.MaxPool(p, engine.Data[float64](y), engine.Data[int32](places), engine.Data[float64](x))
	}
	return engine.Several(y, places)
}}

// AvgPool2D returns the mean of each window of x [batch, channel, height, width], with sizes as in [Conv2D]. Padding counts
// as zeros. It panics if the window is larger than the padded image.
func AvgPool2D(x *tensor.Tensor, o Pool2DOptions) *tensor.Tensor {
	w, shape := o.check("AvgPool2D", x)
	if w.Kernel == [2]int(engine.Dims(x)[2:]) && w.Padding == [2]int{} {
		return Mean(x, 2, 3, KeepDims)
	}
	out := engine.Widened("AvgPool2D", engine.One(x), func(in engine.Tensors) engine.Tensors {
		channels := Reshape(in.At(0), shape[0]*shape[1], 1, x.Dim(2), x.Dim(3))
		weight := BroadcastTo(engine.Number(1/float64(w.Kernel[0]*w.Kernel[1]), channels), 1, 1, w.Kernel[0], w.Kernel[1])
		return engine.One(Reshape(Conv2D(channels, weight, nil, Conv2DOptions{Stride: w.Stride, Padding: w.Padding}), shape[:]...))
	})
	return out.At(0)
}
