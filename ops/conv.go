package ops

import (
	"cmp"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/conv"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// Conv2DOptions says how a window moves over an image. Each pair is a height and a width.
type Conv2DOptions struct {
	Stride   [2]int // 0 means 1
	Padding  [2]int // zeros on each side
	Dilation [2]int // the distance between the window's taps; 0 means 1
	Groups   int    // how many separate convolutions the channels are split into; 0 means 1
}

func (o Conv2DOptions) attrs(more ...attr.Attr) attr.List {
	return append(attr.List{
		attr.Ints("stride", cmp.Or(o.Stride[0], 1), cmp.Or(o.Stride[1], 1)), attr.Ints("padding", o.Padding[:]...),
		attr.Ints("dilation", cmp.Or(o.Dilation[0], 1), cmp.Or(o.Dilation[1], 1)), attr.Int("groups", cmp.Or(o.Groups, 1)),
	}, more...)
}

// Conv2D slides a window of weights over images, without flipping it, as PyTorch does. x is [batch, in, height, width], the
// weight is [out, in/groups, window height, window width], and the bias is [out]. The bias may be nil. The result is [batch,
// out, height', width'], where size' = (size + 2*padding - dilation*(window-1) - 1)/stride + 1.
// It panics if the channels do not match, or the window is larger than the padded image.
func Conv2D(x, weight, bias *tensor.Tensor, o Conv2DOptions) *tensor.Tensor {
	return applyWithBias(conv2DOp, o.attrs(), x, weight, bias)
}

func applyWithBias(op *engine.Op, attrs attr.List, x, weight, bias *tensor.Tensor) *tensor.Tensor {
	if bias == nil {
		return engine.Apply(op, attrs, x, weight)
	}
	return engine.Apply(op, attrs, x, weight, bias)
}

var conv2DOp = &engine.Op{Name: "Conv2D", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, weight, window := convolutionInputs(&c)
	shape := convolvedShape(c.Op.Name, x, weight, window, c.Attrs.Int("groups"))
	y := c.New(c.In.At(0).DType(), shape[:]...)
	g := conv.NewGeometry(x, weight, shape[:], c.Attrs)
	if y.DType() == tensor.Float32 {
		convolve(conv.Forward[float32], &c, g, y)
	} else {
		convolve(conv.Forward[float64], &c, g, y)
	}
	return engine.One(y)
}}

// convolutionInputs checks what a convolution and its transpose have in common.
func convolutionInputs(c *engine.Call) (x, weight []int, w conv.Window) {
	x, weight = engine.Dims(c.In.At(0)), engine.Dims(c.In.At(1))
	engine.CheckFloats(c.Op.Name, c.In.At(0), c.In.At(1), c.In.At(c.In.Len()-1))
	if len(x) != 4 || len(weight) != 4 {
		panic(c.Errorf("x is %v and the weight is %v; want four axes in each, x's being [batch channel height width]", x, weight))
	}
	return x, weight, conv.NewWindow(weight, c.Attrs)
}

// maxExtent bounds a window's sizes, so that no arithmetic on them overflows.
const maxExtent = 1 << 28

func checkWindow(op string, w conv.Window, groups int) {
	for axis := range 2 {
		if min(w.Kernel[axis], w.Stride[axis], w.Dilation[axis], groups) < 1 || w.Padding[axis] < 0 {
			panic(engine.Errorf(op, "window %v, stride %v, dilation %v and groups %d must be positive, and padding %v not negative",
				w.Kernel, w.Stride, w.Dilation, groups, w.Padding))
		}
		if max(w.Stride[axis], w.Padding[axis]) > maxExtent || w.Dilation[axis] > maxExtent/w.Kernel[axis] {
			panic(engine.Errorf(op, "window %v, stride %v, dilation %v or padding %v reaches past the limit of %d pixels",
				w.Kernel, w.Stride, w.Dilation, w.Padding, maxExtent))
		}
	}
}

// convolvedShape checks a convolution of x, and returns the shape of its result.
func convolvedShape(op string, x, weight []int, w conv.Window, groups int) [4]int {
	checkWindow(op, w, groups)
	if x[1]%groups != 0 || x[1]/groups != weight[1] || weight[0]%groups != 0 {
		panic(engine.Errorf(op, "channels do not match: x is %v and the weight is %v, in %d group(s); want a weight of [out in/groups ...], "+
			"with out a multiple of groups", x, weight, groups))
	}
	shape := [4]int{x[0], weight[0]}
	for axis := range 2 {
		room := x[2+axis] + 2*w.Padding[axis] - w.Reach(axis)
		if room < 0 {
			panic(engine.Errorf(op, "a window that spans %d does not fit in %d pixels with padding %d", w.Reach(axis), x[2+axis], w.Padding[axis]))
		}
		shape[2+axis] = room/w.Stride[axis] + 1
	}
	return shape
}

func convolve[E kernel.Float](f func(g conv.Geometry, y, x, weight, bias []E), c *engine.Call, g conv.Geometry, y *tensor.Tensor) {
	var bias []E
	if c.In.Len() > 2 {
		if b := c.In.At(2); b.Rank() != 1 || b.Size() != y.Dim(1) {
			panic(c.Errorf("the result has %d channels, so want a bias of [%[1]d], not %v", y.Dim(1), b.Shape()))
		}
		bias = engine.Data[E](c.In.At(2))
	}
	f(g, engine.Data[E](y), engine.Data[E](c.In.At(0)), engine.Data[E](c.In.At(1)), bias)
}

// Conv1DOptions is [Conv2DOptions] for one axis.
type Conv1DOptions struct {
	Stride, Padding, Dilation, Groups int
}

// Conv1D is [Conv2D] for x [batch, in, length] and weight [out, in/groups, window]. The bias may be nil.
func Conv1D(x, weight, bias *tensor.Tensor, o Conv1DOptions) *tensor.Tensor {
	if engine.Check("Conv1D", x, weight); x.Rank() != 3 || weight.Rank() != 3 {
		panic(engine.Errorf("Conv1D", "x is %v and the weight is %v; want [batch in length] and [out in/groups window]", x.Shape(), weight.Shape()))
	}
	var y *tensor.Tensor
	if err := tensor.Try(func() {
		y = Conv2D(Reshape(x, x.Dim(0), x.Dim(1), 1, x.Dim(2)), Reshape(weight, weight.Dim(0), weight.Dim(1), 1, weight.Dim(2)), bias,
			Conv2DOptions{[2]int{1, o.Stride}, [2]int{0, o.Padding}, [2]int{1, o.Dilation}, o.Groups})
	}); err != nil {
		panic(engine.Errorf("Conv1D", "as an image of height 1: %w", err))
	}
	return Reshape(y, y.Dim(0), y.Dim(1), y.Dim(3))
}

// ConvTranspose2DOptions are those of the [Conv2D] that is transposed, and one more.
type ConvTranspose2DOptions struct {
	Stride, Padding [2]int
	OutputPadding   [2]int // rows and columns added at the end, to choose among the sizes that convolve to x's
	Dilation        [2]int
	Groups          int
}

// ConvTranspose2D is the transpose of [Conv2D], which enlarges images. x is [batch, in, height, width], the weight is [in,
// out/groups, window height, window width], and the bias is [out]. The bias may be nil. The result is [batch, out, height',
// width'], where size' = (size-1)*stride - 2*padding + dilation*(window-1) + 1 + output padding.
// It panics if the channels do not match, or the output padding is not less than the stride or the dilation.
func ConvTranspose2D(x, weight, bias *tensor.Tensor, o ConvTranspose2DOptions) *tensor.Tensor {
	attrs := Conv2DOptions{o.Stride, o.Padding, o.Dilation, o.Groups}.attrs(attr.Ints("output_padding", o.OutputPadding[:]...))
	return applyWithBias(convTranspose2DOp, attrs, x, weight, bias)
}

var convTranspose2DOp = &engine.Op{Name: "ConvTranspose2D", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, weight, w := convolutionInputs(&c)
	groups, extra := c.Attrs.Int("groups"), c.Attrs.Ints("output_padding")
	if checkWindow(c.Op.Name, w, groups); x[1] != weight[0] || x[1]%groups != 0 {
		panic(c.Errorf("channels do not match: x is %v and the weight is %v, in %d group(s); want a weight of [in out/groups ...], "+
			"with in a multiple of groups", x, weight, groups))
	}
	shape := [4]int{x[0], c.Shape(weight[1], groups).Size}
	for axis := range 2 {
		if extra[axis] < 0 || extra[axis] >= max(w.Stride[axis], w.Dilation[axis]) {
			panic(c.Errorf("output padding %v must be from 0 to less than the stride %v or the dilation %v", extra, w.Stride, w.Dilation))
		}
		shape[2+axis] = c.Shape(x[2+axis], w.Stride[axis]).Size - w.Stride[axis] - 2*w.Padding[axis] + w.Reach(axis) + extra[axis]
		if x[2+axis] == 0 || shape[2+axis] < 0 {
			panic(c.Errorf("x is %v, which leaves no image with window %v and padding %v", x, w.Kernel, w.Padding))
		}
	}
	y := c.New(c.In.At(0).DType(), shape[:]...)
	g := conv.NewGeometry(shape[:], weight, x, c.Attrs)
	if y.DType() == tensor.Float32 {
		convolve(conv.Transposed[float32], &c, g, y)
	} else {
		convolve(conv.Transposed[float64], &c, g, y)
	}
	return engine.One(y)
}}
