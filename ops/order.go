package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/reduce"
	"github.com/gradtape/gradtape/tensor"
)

// Max returns the greatest element of x along the axes, which are given as to [Sum]. NaN survives, and tied elements share
// the gradient evenly. It panics on complex numbers, or if one of the axes is empty.
func Max(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(maxOp, reduction(axes), x)
}

// Min is [Max] for the least element.
func Min(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(minOp, reduction(axes), x)
}

var maxOp, minOp = extremeOp("Max", true), extremeOp("Min", false)

func extremeOp(name string, greatest bool) *engine.Op {
	return &engine.Op{Name: name, Widen: true, Kernel: func(c engine.Call) engine.Tensors {
		checkChoices(&c)
		return engine.One(extremes(&c, c.In.At(0), 0, greatest))
	}}
}

// checkChoices panics if an axis of a reduction is empty.
func checkChoices(c *engine.Call) {
	x := c.In.At(0)
	axes := engine.NewAxes(c.Op.Name, c.Attrs.Ints("axes"), engine.Dims(x))
	for axis := range x.Rank() {
		if axes.Has(axis) {
			checkNotEmpty(c.Op.Name, x, axis)
		}
	}
}

func extremes(c *engine.Call, x *tensor.Tensor, empty float64, greatest bool) *tensor.Tensor {
	loops := orderOf(c.Op.Name, x)
	return reduceAxes(c, x, empty, func(y, x *tensor.Tensor, n, inner int) { loops.extreme(y, x, n, inner, greatest) })
}

func checkNotEmpty(op string, x *tensor.Tensor, axis int) {
	if x.Dim(axis) == 0 {
		panic(engine.Errorf(op, "axis %d of shape %v is empty, so there is no element to choose", axis, x.Shape()))
	}
}

// All reports whether every element of x is true, or not 0, along the axes, which are given as to [Sum]. All of nothing is
// true. The result is Bool. It panics on complex numbers.
func All(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(allOp, reduction(axes), x)
}

// Any is [All] for at least one element. Any of nothing is false.
func Any(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(anyOp, reduction(axes), x)
}

var allOp, anyOp = quantifierOp("All", 1, false), quantifierOp("Any", 0, true)

func quantifierOp(name string, empty float64, greatest bool) *engine.Op {
	return &engine.Op{Name: name, NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
		orderOf(name, c.In.At(0))
		return engine.One(extremes(&c, Cast(c.In.At(0), tensor.Bool), empty, greatest))
	}}
}

// ArgMax returns the Int64 position of the greatest element along an axis, which is left out of the result. It takes the
// first of a tie, or the first NaN. It has no derivative. It panics on complex numbers, or if the axis is empty.
func ArgMax(x *tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(argMaxOp, attr.List{attr.Int("axis", axis)}, x)
}

// ArgMin is [ArgMax] for the least element.
func ArgMin(x *tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(argMinOp, attr.List{attr.Int("axis", axis)}, x)
}

var argMaxOp, argMinOp = positionOp("ArgMax", true), positionOp("ArgMin", false)

func positionOp(name string, greatest bool) *engine.Op {
	return &engine.Op{Name: name, Widen: true, NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
		x := c.In.At(0)
		axis := engine.Axis(name, c.Attrs.Int("axis"), engine.Dims(x))
		checkNotEmpty(name, x, axis)
		_, n, inner := engine.Around(engine.Dims(x), axis)
		y := c.New(tensor.Int64, slices.Delete(x.Shape(), axis, axis+1)...)
		orderOf(name, x).position(y, x, n, inner, greatest)
		return engine.One(y)
	}}
}

// Sort returns x in ascending order along an axis, and the Int64 position that each element came from. Ties keep their
// order, and NaN comes last. It panics on complex numbers, or if the axis is out of range.
func Sort(x *tensor.Tensor, axis int) (values, indices *tensor.Tensor) {
	engine.Check("Sort", x)
	return sorted("Sort", x, x.Dim(engine.Axis("Sort", axis, engine.Dims(x))), axis, false)
}

// TopK returns the k greatest elements of x along an axis, the greatest first, and their Int64 positions. Ties keep their
// order, and NaN counts as the greatest. It panics on complex numbers, or unless k is from 0 to the size of the axis.
func TopK(x *tensor.Tensor, k, axis int) (values, indices *tensor.Tensor) {
	engine.Check("TopK", x)
	if k < 0 || k > x.Dim(engine.Axis("TopK", axis, engine.Dims(x))) {
		panic(engine.Errorf("TopK", "k = %d is out of range for axis %d of shape %v", k, axis, x.Shape()))
	}
	return sorted("TopK", x, k, axis, true)
}

func sorted(op string, x *tensor.Tensor, k, axis int, descending bool) (values, indices *tensor.Tensor) {
	orderOf(op, x)
	indices = engine.Apply(argSortOp, attr.List{attr.Int("k", k), attr.Int("axis", axis), attr.Bool("descending", descending)}, x)
	return TakeAlongAxis(x, indices, axis), indices
}

var argSortOp = &engine.Op{Name: "ArgSort", Widen: true, NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
	x, dims := c.In.At(0), c.In.At(0).Shape()
	axis := engine.Axis(c.Op.Name, c.Attrs.Int("axis"), dims)
	_, n, inner := engine.Around(dims, axis)
	dims[axis] = c.Attrs.Int("k")
	y := c.New(tensor.Int64, dims...)
	orderOf(c.Op.Name, x).sort(y, x, n, inner, dims[axis], c.Attrs.Bool("descending"))
	return engine.One(y)
}}

// orderLoops are the passes over [outer, n, inner] that compare elements.
type orderLoops interface {
	extreme(y, x *tensor.Tensor, n, inner int, greatest bool)
	position(y, x *tensor.Tensor, n, inner int, greatest bool)
	sort(y, x *tensor.Tensor, n, inner, k int, descending bool)
}

// orderOf returns the loops for x's dtype, once widened, or panics in the name of op if it has no order.
func orderOf(op string, x *tensor.Tensor) orderLoops {
	switch x.DType() {
	case tensor.Bool, tensor.Uint8:
		return ordering[uint8]{}
	case tensor.Int32:
		return ordering[int32]{}
	case tensor.Int64:
		return ordering[int64]{}
	case tensor.Float16, tensor.BFloat16, tensor.Float32:
		return ordering[float32]{}
	case tensor.Float64:
		return ordering[float64]{}
	}
	panic(engine.Errorf(op, "dtype %v is not supported; take Real or Abs first", x.DType()))
}

type ordering[E reduce.Ordered] struct{}

func (ordering[E]) extreme(y, x *tensor.Tensor, n, inner int, greatest bool) {
	reduce.Extreme(engine.Data[E](y), engine.Data[E](x), n, inner, greatest)
}

func (ordering[E]) position(y, x *tensor.Tensor, n, inner int, greatest bool) {
	reduce.ArgExtreme(engine.Data[int64](y), engine.Data[E](x), n, inner, greatest)
}

func (ordering[E]) sort(y, x *tensor.Tensor, n, inner, k int, descending bool) {
	reduce.Order(engine.Data[int64](y), engine.Data[E](x), n, inner, k, descending)
}
