package ops

import (
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// KeepDims, given among the axes of a reduction, keeps each reduced axis with size 1, so that the result broadcasts
// against the input:
//
//	centred := ops.Sub(x, ops.Mean(x, -1, ops.KeepDims))
const KeepDims = math.MinInt

// reduction returns the attributes of a reduction over axes, among which KeepDims may stand.
func reduction(axes []int) attr.List {
	var room [8]int
	named := room[:0]
	for _, axis := range axes {
		if axis != KeepDims {
			named = append(named, axis)
		}
	}
	return attr.List{attr.Ints("axes", named...), attr.Bool("keep_dims", len(named) < len(axes))}
}

// Sum adds up x along the axes, or along all if none is named. Bools and integers are counted in Int64. The rounding error
// does not grow in proportion to the count, on any axis. It panics if an axis is out of range or named twice.
func Sum(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	if engine.Check("Sum", x); !x.DType().IsTrainable() && x.DType() != tensor.Int64 {
		x = Cast(x, tensor.Int64)
	}
	return engine.Apply(sumOp, reduction(axes), x)
}

var sumOp = &engine.Op{Name: "Sum", Widen: true, Kernel: sum}

func sum(c engine.Call) engine.Tensors {
	x, dims := c.In.At(0), engine.Dims(c.In.At(0))
	reduced := engine.NewAxes(c.Op.Name, c.Attrs.Ints("axes"), dims)
	var room [8]int
	shape := reduced.Shape(room[:0], dims, c.Attrs.Bool("keep_dims"))
	if x.Size() == 0 {
		return engine.One(c.Zeros(x.DType(), shape...))
	}
	inner := 1
	for end := len(dims); end > 0; end-- { // one pass for each run of neighbouring axes
		n := 1
		for ; end > 0 && (reduced.Has(end-1) || dims[end-1] == 1); end-- {
			n *= dims[end-1]
		}
		if n > 1 {
			x = sumMiddle(&c, x, n, inner)
		}
		if end > 0 {
			inner *= dims[end-1]
		}
	}
	return engine.One(c.View(x, 0, shape...))
}

// sumMiddle sums x, seen as [outer, n, inner], along its middle axis.
func sumMiddle(c *engine.Call, x *tensor.Tensor, n, inner int) *tensor.Tensor {
	y := c.New(x.DType(), x.Size()/n)
	if x.DType().IsComplex() {
		inner *= 2
	}
	switch x.DType() {
	case tensor.Float32, tensor.Complex64:
		sumFloats(engine.Reals[float32](y), engine.Reals[float32](x), n, inner)
	case tensor.Float64, tensor.Complex128:
		sumFloats(engine.Reals[float64](y), engine.Reals[float64](x), n, inner)
	default:
		dst := engine.Data[int64](y)
		clear(dst)
		for i, v := range engine.Data[int64](x) {
			dst[i/(n*inner)*inner+i%inner] += v
		}
	}
	return y
}

func sumFloats[E kernel.Float](dst, x []E, n, inner int) {
	for at := 0; at < len(dst); at += inner {
		if inner == 1 {
			dst[at] = kernel.Sum(x[at*n:][:n])
		} else {
			kernel.SumRows(dst[at:][:inner], x[at*n:], n, inner)
		}
	}
}

// Mean averages x along the axes, as [Sum] adds it up. The mean of nothing is NaN. It panics on integers and bools.
func Mean(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(meanOp, reduction(axes), x)
}

var meanOp = &engine.Op{Name: "Mean", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	if !x.DType().IsTrainable() {
		panic(c.Errorf("dtype %v is not supported; Cast to a float dtype first", x.DType()))
	}
	total := sum(c)
	return engine.One(Div(total.At(0), x.Size()/max(total.At(0).Size(), 1)))
}}
