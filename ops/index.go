package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Slice returns the positions of x from start up to but not including stop, along one axis. A negative bound counts from
// the end. It panics if a bound is out of range, or stop comes before start. The gradient costs what the slice touches.
func Slice(x *tensor.Tensor, axis, start, stop int) *tensor.Tensor {
	return StridedSlice(x, axis, start, stop, 1)
}

// StridedSlice is [Slice] of every step-th position. It panics unless step is positive.
func StridedSlice(x *tensor.Tensor, axis, start, stop, step int) *tensor.Tensor {
	return engine.Apply(sliceOp, spanAttrs(axis, start, stop, step), x)
}

var sliceOp = &engine.Op{Name: "Slice", Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	var room [8]int
	dims := append(room[:0], engine.Dims(x)...)
	axis, start, count, step := span(&c, engine.Dims(x))
	outer, n, inner := engine.Around(dims, axis)
	if dims[axis] = count; (outer == 1 || count == n) && (step == 1 || count <= 1) {
		return engine.One(c.View(x, start*inner, dims...))
	}
	y := c.New(x.DType(), dims...)
	strided.Copy(y, 0, x, start*inner, strided.Axis{Size: outer, Dst: count * inner, Src: n * inner},
		strided.Axis{Size: count, Dst: inner, Src: step * inner}, strided.Axis{Size: inner, Dst: 1, Src: 1})
	return engine.One(y)
}}

// SetSlice returns a copy of x in which update has taken the place of a [Slice]. It panics as Slice does, or unless
// update has x's dtype and broadcasts to the slice's shape.
func SetSlice(x, update *tensor.Tensor, axis, start, stop int) *tensor.Tensor {
	return SetStridedSlice(x, update, axis, start, stop, 1)
}

// SetStridedSlice is [SetSlice] of every step-th position. It panics unless step is positive.
func SetStridedSlice(x, update *tensor.Tensor, axis, start, stop, step int) *tensor.Tensor {
	return engine.Apply(setSliceOp, spanAttrs(axis, start, stop, step), x, update)
}

var setSliceOp = &engine.Op{Name: "SetSlice", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, update := c.In.At(0), c.In.At(1)
	c.SameDType(x, update)
	axis, start, count, step := span(&c, engine.Dims(x))
	outer, n, inner := engine.Around(engine.Dims(x), axis)
	dims := x.Shape()
	if dims[axis] = count; !broadcastsTo(engine.Dims(update), dims) {
		panic(c.Errorf("an update of shape %v does not broadcast to the slice's, %v", update.Shape(), dims))
	}
	y := c.NewLike(x)
	strided.Clone(y, x)
	strided.Copy(y, start*inner, BroadcastTo(update, dims...), 0, strided.Axis{Size: outer, Dst: n * inner, Src: count * inner},
		strided.Axis{Size: count, Dst: step * inner, Src: inner}, strided.Axis{Size: inner, Dst: 1, Src: 1})
	return engine.One(y)
}}

func spanAttrs(axis, start, stop, step int) attr.List {
	return attr.List{attr.Int("axis", axis), attr.Int("start", start), attr.Int("stop", stop), attr.Int("step", step)}
}

// span checks the attributes that choose evenly spaced positions along an axis of dims.
func span(c *engine.Call, dims []int) (axis, start, count, step int) {
	axis, step = engine.Axis(c.Op.Name, c.Attrs.Int("axis"), dims), c.Attrs.Int("step")
	if step < 1 {
		panic(c.Errorf("step %d is not positive; Flip reverses an axis", step))
	}
	bounds := [2]int{c.Attrs.Int("start"), c.Attrs.Int("stop")}
	for i := range bounds {
		if bounds[i] < 0 {
			bounds[i] += dims[axis]
		}
	}
	if start = bounds[0]; start < 0 || bounds[1] < start || bounds[1] > dims[axis] {
		panic(c.Errorf("[%d:%d] is out of range on axis %d of shape %v", c.Attrs.Int("start"), c.Attrs.Int("stop"), axis, dims))
	}
	if bounds[1] > start {
		count = (bounds[1]-start-1)/step + 1
	}
	return axis, start, count, step
}

// Gather returns the positions of x along one axis that an integer tensor names. The shape of indices takes the place of
// that axis. It panics if an index is negative or out of range. The gradient costs what the indices touch.
func Gather(x, indices *tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(gatherOp, attr.List{attr.Int("axis", axis)}, x, indices)
}

var gatherOp = &engine.Op{Name: "Gather", Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	var room [8]int
	at, dims := chosen(&c, room[:0])
	y := c.New(x.DType(), dims...)
	strided.Take(y, x, at)
	return engine.One(y)
}}

// chosen checks the positions that the second input names along an axis of the first, and appends the shape that they make.
func chosen(c *engine.Call, shape []int) (strided.Choice, []int) {
	dims, indices := engine.Dims(c.In.At(0)), c.In.At(1)
	axis := engine.Axis(c.Op.Name, c.Attrs.Int("axis"), dims)
	at := strided.Along(dims, axis, indices.Size())
	at.Indices = engine.Indices(c.Op.Name, indices, at.N)
	return at, append(append(append(shape, dims[:axis]...), engine.Dims(indices)...), dims[axis+1:]...)
}

// ScatterAdd returns x with updates added at the positions that indices names along one axis. Updates to a repeated
// position add up. It panics if an index is negative or out of range, on bools, or unless updates has the dtype and the
// shape of Gather(x, indices, axis).
func ScatterAdd(x, indices, updates *tensor.Tensor, axis int) *tensor.Tensor {
	if engine.Check("ScatterAdd", x, indices, updates); indices.Rank() == 0 && updates.Rank() == x.Rank() {
		indices = Reshape(indices, 1)
	}
	return engine.Apply(scatterAddOp, attr.List{attr.Int("axis", axis)}, x, indices, updates)
}

var scatterAddOp = &engine.Op{Name: "ScatterAdd", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, updates := c.In.At(0), c.In.At(2)
	c.SameDType(x, updates)
	at, dims := chosen(&c, nil)
	if !slices.Equal(engine.Dims(updates), dims) {
		panic(c.Errorf("x is %v and the indices are %v, so want updates of %v, not %v",
			x.Shape(), c.In.At(1).Shape(), dims, updates.Shape()))
	}
	y := c.NewLike(x)
	if strided.Clone(y, x); !strided.Add(y, updates, at) {
		panic(c.Errorf("dtype %v is not supported; Cast to a numeric dtype first", x.DType()))
	}
	return engine.One(y)
}}

// TakeAlongAxis picks an element of x for each of the indices, which gives its position along one axis. On axis 1 of a
// matrix, the result at [i, j] is x[i, indices[i, j]]. The other axes broadcast. It panics if the ranks differ, or an
// index is negative or out of range.
func TakeAlongAxis(x, indices *tensor.Tensor, axis int) *tensor.Tensor {
	const op = "TakeAlongAxis"
	engine.Check(op, x, indices)
	axis = engine.Axis(op, axis, engine.Dims(x))
	var room [8]int
	dims, ok := append(room[:0], engine.Dims(x)...), x.Rank() == indices.Rank()
	if ok {
		dims[axis] = 1
		dims, ok = elementwise.Join(dims, engine.Dims(indices))
	}
	if !ok {
		panic(engine.Errorf(op, "x is %v and the indices are %v; want one rank (ExpandDims adds an axis), and sizes "+
			"that broadcast on all axes but %d",
			x.Shape(), indices.Shape(), axis))
	}
	indices = broadcasted(indices, dims)
	dims[axis] = x.Dim(axis)
	return engine.Apply(takeAlongAxisOp, attr.List{attr.Int("axis", axis)}, broadcasted(x, dims), indices)
}

// broadcasted is BroadcastTo, left out when it would change nothing.
func broadcasted(x *tensor.Tensor, dims []int) *tensor.Tensor {
	if slices.Equal(engine.Dims(x), dims) {
		return x
	}
	return BroadcastTo(x, dims...)
}

var takeAlongAxisOp = &engine.Op{Name: "TakeAlongAxis", Kernel: func(c engine.Call) engine.Tensors {
	x, indices, axis := c.In.At(0), c.In.At(1), c.Attrs.Int("axis")
	at := strided.Along(engine.Dims(x), axis, indices.Dim(axis))
	at.Indices, at.PerElement = engine.Indices(c.Op.Name, indices, at.N), true
	y := c.New(x.DType(), engine.Dims(indices)...)
	strided.Take(y, x, at)
	return engine.One(y)
}}

// OneHot returns Float64 zeros with a 1 at each index, along a new last axis of size depth; [Cast] gives another dtype.
// It has no derivative. It panics unless the indices are integers from 0 to depth-1.
func OneHot(indices *tensor.Tensor, depth int) *tensor.Tensor {
	return engine.Apply(oneHotOp, attr.List{attr.Int("depth", depth)}, indices)
}

var oneHotOp = &engine.Op{Name: "OneHot", NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
	depth := c.Attrs.Int("depth")
	y := c.Zeros(tensor.Float64, append(c.In.At(0).Shape(), depth)...)
	dst := engine.Data[float64](y)
	for row, i := range engine.Indices(c.Op.Name, c.In.At(0), depth) {
		dst[row*depth+int(i)] = 1
	}
	return engine.One(y)
}}
