package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Transpose reorders x's axes: axis i of the result is axis order[i] of x. With no order it reverses them, which
// transposes a matrix. It panics unless the order names each axis once.
func Transpose(x *tensor.Tensor, order ...int) *tensor.Tensor {
	return engine.Apply(transposeOp, attr.List{attr.Ints("order", order...)}, x)
}

var transposeOp = &engine.Op{Name: "Transpose", Kernel: func(c engine.Call) engine.Tensors {
	x, order := c.In.At(0), c.Attrs.Ints("order")
	if engine.NewAxes(c.Op.Name, order, engine.Dims(x)); len(order) != 0 && len(order) != x.Rank() {
		panic(c.Errorf("order %v does not name each axis of shape %v", order, x.Shape()))
	}
	var (
		rooms [2][8]strided.Axis
		room  [8]int
	)
	from, axes, dims := strided.Between(rooms[0][:0], engine.Dims(x), engine.Dims(x)), rooms[1][:0], room[:0]
	for i := range from {
		axis := len(from) - 1 - i
		if len(order) > 0 {
			axis = engine.Axis(c.Op.Name, order[i], engine.Dims(x))
		}
		axes, dims = append(axes, from[axis]), append(dims, from[axis].Size)
	}
	for i, stride := len(axes)-1, 1; i >= 0; i-- {
		axes[i].Dst, stride = stride, stride*axes[i].Size
	}
	return engine.One(rearranged(&c, 0, axes, dims))
}}

// rearranged returns all the elements of the call's input in the order of the axes, as a view if none moves.
func rearranged(c *engine.Call, start int, axes []strided.Axis, dims []int) *tensor.Tensor {
	x := c.In.At(0)
	if !slices.ContainsFunc(axes, func(a strided.Axis) bool { return a.Size > 1 && a.Dst != a.Src }) {
		return c.View(x, 0, dims...)
	}
	y := c.New(x.DType(), dims...)
	strided.Copy(y, 0, x, start, axes...)
	return y
}

// Flip reverses the order of x's elements along each of the named axes, and along no other.
// It panics if an axis is out of range or named twice.
func Flip(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(flipOp, attr.List{attr.Ints("axes", axes...)}, x)
}

var flipOp = &engine.Op{Name: "Flip", Kernel: func(c engine.Call) engine.Tensors {
	dims, named := engine.Dims(c.In.At(0)), c.Attrs.Ints("axes")
	engine.NewAxes(c.Op.Name, named, dims)
	var room [8]strided.Axis
	axes, start := strided.Between(room[:0], dims, dims), 0
	for _, axis := range named {
		a := &axes[engine.Axis(c.Op.Name, axis, dims)]
		start, a.Src = start+(a.Size-1)*a.Src, -a.Src
	}
	return engine.One(rearranged(&c, start, axes, dims))
}}

// Roll moves x's elements forward by shift positions along an axis, or back if shift is negative. Those that leave one
// end come in at the other. It panics if the axis is out of range.
func Roll(x *tensor.Tensor, shift, axis int) *tensor.Tensor {
	engine.Check("Roll", x)
	n := x.Dim(engine.Axis("Roll", axis, engine.Dims(x)))
	if n == 0 || shift%n == 0 {
		return Identity(x)
	}
	cut := (n - shift%n) % n
	return Concat([]*tensor.Tensor{Slice(x, axis, cut, n), Slice(x, axis, 0, cut)}, axis)
}
