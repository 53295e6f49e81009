package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// Slice returns the positions of x from start up to but not including stop, along one axis. A negative bound counts from
// the end. It panics if a bound is out of range, or stop comes before start. The gradient costs what the slice touches.
func Slice(x *tensor.Tensor, axis, start, stop int) *tensor.Tensor {
	return StridedSlice(x, axis, start, stop, 1)
}

// StridedSlice is [Slice] of every step-th position. It panics unless step is positive.
func StridedSlice(x *tensor.Tensor, axis, start, stop, step int) *tensor.Tensor {
	return engine.Apply(sliceOp, attr.List{
		attr.Int("axis", axis), attr.Int("start", start), attr.Int("stop", stop), attr.Int("step", step),
	}, x)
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
	dst, src, row := engine.Header(y).Bytes(), engine.Header(x).Bytes(), inner*x.DType().Size()
	runs, run := count, row
	if step == 1 {
		runs, run = 1, count*row
	}
	for o := 0; len(dst) > 0; o++ {
		for i := range runs {
			dst = dst[copy(dst, src[(o*n+start+i*step)*row:][:run]):]
		}
	}
	return engine.One(y)
}}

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
	x, dims := c.In.At(0), engine.Dims(c.In.At(0))
	axis := engine.Axis(c.Op.Name, c.Attrs.Int("axis"), dims)
	_, n, inner := engine.Around(dims, axis)
	indices := engine.Indices(c.Op.Name, c.In.At(1), n)
	y := c.New(x.DType(), slices.Concat(dims[:axis], engine.Dims(c.In.At(1)), dims[axis+1:])...)
	dst, src, row := engine.Header(y).Bytes(), engine.Header(x).Bytes(), inner*x.DType().Size()
	for ; len(dst) > 0; src = src[n*row:] {
		for _, i := range indices {
			dst = dst[copy(dst, src[int(i)*row:][:row]):]
		}
	}
	return engine.One(y)
}}
