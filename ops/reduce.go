package ops

import (
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/reduce"
	"github.com/gradtape/gradtape/internal/strided"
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

var sumOp = &engine.Op{Name: "Sum", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	return engine.One(reduceAxes(&c, c.In.At(0), 0, sumMiddle))
}}

// reducedAxes returns the axes of x that a reduction's attributes name, and appends the shape of its result.
func reducedAxes(c *engine.Call, shape []int) (engine.Axes, []int) {
	dims := engine.Dims(c.In.At(0))
	axes := engine.NewAxes(c.Op.Name, c.Attrs.Ints("axes"), dims)
	return axes, axes.Shape(shape, dims, c.Attrs.Bool("keep_dims"))
}

// reduceAxes reduces x, which has the shape of the call's input, with a pass for each run of neighbouring axes. A pass
// sees its input as [outer, n, inner], and reduces the middle. Nothing reduces to empty.
func reduceAxes(c *engine.Call, x *tensor.Tensor, empty float64, pass func(y, x *tensor.Tensor, n, inner int)) *tensor.Tensor {
	var room [8]int
	axes, shape := reducedAxes(c, room[:0])
	dims, size := engine.Dims(x), engine.Count(shape)
	switch x.Size() {
	case 0:
		y := c.New(x.DType(), shape...)
		strided.Fill(y, engine.Number(empty, x))
		return y
	case size:
		return c.View(x, 0, shape...)
	}
	for end, inner := len(dims), 1; ; end-- {
		n := 1
		for ; end > 0 && (axes.Has(end-1) || dims[end-1] == 1); end-- {
			n *= dims[end-1]
		}
		if x.Size() == n*size {
			y := c.New(x.DType(), shape...)
			pass(y, x, n, inner)
			return y
		}
		if n > 1 {
			y := c.New(x.DType(), x.Size()/n)
			pass(y, x, n, inner)
			x = y
		}
		inner *= dims[end-1]
	}
}

func sumMiddle(y, x *tensor.Tensor, n, inner int) {
	if x.DType().IsComplex() {
		inner *= 2
	}
	switch x.DType() {
	case tensor.Float32, tensor.Complex64:
		reduce.Sum(engine.Reals[float32](y), engine.Reals[float32](x), n, inner)
	case tensor.Float64, tensor.Complex128:
		reduce.Sum(engine.Reals[float64](y), engine.Reals[float64](x), n, inner)
	default:
		reduce.Total(engine.Data[int64](y), engine.Data[int64](x), n, inner)
	}
}

// Mean averages x along the axes, as [Sum] adds it up, even where the sum overflows. The mean of nothing is NaN.
// It panics on integers and bools.
func Mean(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(meanOp, reduction(axes), x)
}

var meanOp = &engine.Op{Name: "Mean", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	if !x.DType().IsTrainable() {
		panic(c.Errorf("dtype %v is not supported; Cast to a float dtype first", x.DType()))
	}
	if x.DType() == tensor.Float32 || x.DType() == tensor.Complex64 {
		return engine.One(mean[float32](&c, x))
	}
	return engine.One(mean[float64](&c, x))
}}

func mean[E kernel.Float](c *engine.Call, x *tensor.Tensor) *tensor.Tensor {
	y := reduceAxes(c, x, 0, sumMiddle)
	if y.Size() == x.Size() || y.Size() == 0 { // y may be a view of x
		return y
	}
	means, count := engine.Reals[E](y), x.Size()/y.Size()
	kernel.Div(means, means, []E{E(count)})
	if count == 0 || isFinite(kernel.Sum(means)) {
		return y
	}
	// A sum may have overflowed where its mean does not.
	for i, v := range engine.Reals[E](reduceAxes(c, Div(x, count), 0, sumMiddle)) {
		if !isFinite(means[i]) {
			means[i] = v
		}
	}
	return y
}

func isFinite[E kernel.Float](v E) bool { return math.Abs(float64(v)) <= math.MaxFloat64 }

// Prod multiplies x's elements along the axes, as [Sum] adds them, but in x's dtype. The product of nothing is 1.
// Its derivatives are the true ones where elements are 0. It panics on bools.
func Prod(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(prodOp, reduction(axes), x)
}

var prodOp = &engine.Op{Name: "Prod", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	return inWidest(&c, func(x *tensor.Tensor) *tensor.Tensor { return reduceAxes(&c, x, 1, prodLoops.run) })
}}

var prodLoops = wideLoops{reduce.Prod[int64], reduce.Prod[float64], reduce.Prod[complex128]}

// inWidest applies f to the call's input in the widest dtype of its family, so that a long chain is rounded once.
func inWidest(c *engine.Call, f func(x *tensor.Tensor) *tensor.Tensor) engine.Tensors {
	x, wide := c.In.At(0), tensor.Int64
	switch dtype := x.DType(); {
	case dtype == tensor.Bool:
		panic(c.Errorf("dtype %v is not supported; Cast to a numeric dtype first", dtype))
	case dtype.IsFloat():
		wide = tensor.Float64
	case dtype.IsComplex():
		wide = tensor.Complex128
	}
	return engine.One(Cast(f(Cast(x, wide)), x.DType()))
}

// wideLoops are one pass over [outer, n, inner], in each dtype that inWidest gives.
type wideLoops struct {
	integers  func(dst, x []int64, n, inner int)
	floats    func(dst, x []float64, n, inner int)
	complexes func(dst, x []complex128, n, inner int)
}

func (l *wideLoops) run(y, x *tensor.Tensor, n, inner int) {
	switch x.DType() {
	case tensor.Int64:
		l.integers(engine.Data[int64](y), engine.Data[int64](x), n, inner)
	case tensor.Float64:
		l.floats(engine.Data[float64](y), engine.Data[float64](x), n, inner)
	default:
		l.complexes(engine.Data[complex128](y), engine.Data[complex128](x), n, inner)
	}
}

// CumSum returns the running sums of x along an axis, in x's dtype. It panics on bools, or if the axis is out of range.
func CumSum(x *tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(cumSumOp, attr.List{attr.Int("axis", axis)}, x)
}

// CumProd is [CumSum] with products. Its derivatives are the true ones where elements are 0.
func CumProd(x *tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(cumProdOp, attr.List{attr.Int("axis", axis)}, x)
}

var (
	cumSumOp  = scanOp("CumSum", wideLoops{reduce.CumSum[int64], reduce.CumSum[float64], reduce.CumSum[complex128]})
	cumProdOp = scanOp("CumProd", wideLoops{reduce.CumProd[int64], reduce.CumProd[float64], reduce.CumProd[complex128]})
)

func scanOp(name string, loops wideLoops) *engine.Op {
	return &engine.Op{Name: name, Widen: true, Kernel: func(c engine.Call) engine.Tensors {
		dims := engine.Dims(c.In.At(0))
		_, n, inner := engine.Around(dims, engine.Axis(name, c.Attrs.Int("axis"), dims))
		return inWidest(&c, func(x *tensor.Tensor) *tensor.Tensor {
			y := c.NewLike(x)
			loops.run(y, x, n, inner)
			return y
		})
	}}
}
