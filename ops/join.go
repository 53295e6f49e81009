package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Concat joins tensors end to end along an axis. It panics if there are none, or if they differ in dtype or in the size
// of any other axis.
func Concat(xs []*tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(concatOp, attr.List{attr.Int("axis", axis)}, xs...)
}

var concatOp = &engine.Op{Name: "Concat", Kernel: func(c engine.Call) engine.Tensors {
	first := engine.Dims(firstJoined(&c))
	axis := engine.Axis(c.Op.Name, c.Attrs.Int("axis"), first)
	var room [8]int
	dims := append(room[:0], first...)
	for i := 1; i < c.In.Len(); i++ {
		next := engine.Dims(c.In.At(i))
		if len(next) != len(first) || !slices.Equal(next[:axis], first[:axis]) || !slices.Equal(next[axis+1:], first[axis+1:]) {
			panic(c.Errorf("input 0 is %v and input %d is %v, which differ on an axis other than %d", first, i, next, axis))
		}
		dims[axis] = min(dims[axis]+next[axis], storage.MaxSize+1)
	}
	return engine.One(joined(&c, dims, axis))
}}

// Stack joins tensors along a new axis, which has the given position in the result: -1 puts it last.
// It panics if there are none, or if they differ in dtype or shape.
func Stack(xs []*tensor.Tensor, axis int) *tensor.Tensor {
	return engine.Apply(stackOp, attr.List{attr.Int("axis", axis)}, xs...)
}

var stackOp = &engine.Op{Name: "Stack", Kernel: func(c engine.Call) engine.Tensors {
	first := engine.Dims(firstJoined(&c))
	axis := newAxis(c.Op.Name, c.Attrs.Int("axis"), first)
	for i := 1; i < c.In.Len(); i++ {
		if next := engine.Dims(c.In.At(i)); !slices.Equal(next, first) {
			panic(c.Errorf("shapes differ: input 0 is %v and input %d is %v", first, i, next))
		}
	}
	var room [8]int
	return engine.One(joined(&c, slices.Insert(append(room[:0], first...), axis, c.In.Len()), axis))
}}

// firstJoined returns the first of the tensors to join, having checked that all have its dtype.
func firstJoined(c *engine.Call) *tensor.Tensor {
	if c.In.Len() == 0 {
		panic(c.Errorf("there are no tensors to join"))
	}
	for i := 1; i < c.In.Len(); i++ {
		c.SameDType(c.In.At(0), c.In.At(i))
	}
	return c.In.At(0)
}

// joined returns a result that holds the inputs one after another along an axis.
func joined(c *engine.Call, dims []int, axis int) *tensor.Tensor {
	if c.In.Len() == 1 || c.Shape(dims...).Size == 0 {
		return c.View(c.In.At(0), 0, dims...)
	}
	y := c.New(c.In.At(0).DType(), dims...)
	outer, at := engine.Count(dims[:axis]), 0
	for i := range c.In.Len() {
		x := c.In.At(i)
		run := x.Size() / outer
		strided.Copy(y, at, x, 0, strided.Axis{Size: outer, Dst: y.Size() / outer, Src: run}, strided.Axis{Size: run, Dst: 1, Src: 1})
		at += run
	}
	return y
}

// Split cuts x along an axis into parts of the given sizes, and so undoes [Concat]. The gradient costs what the parts
// that are used touch. It panics if a size is negative, or unless they add up to the size of the axis.
func Split(x *tensor.Tensor, axis int, sizes ...int) []*tensor.Tensor {
	engine.Check("Split", x)
	axis = engine.Axis("Split", axis, engine.Dims(x))
	parts, at := make([]*tensor.Tensor, 0, len(sizes)), 0
	for _, size := range sizes {
		if size < 0 || size > x.Dim(axis)-at {
			break
		}
		parts, at = append(parts, Slice(x, axis, at, at+size)), at+size
	}
	if len(parts) != len(sizes) || at != x.Dim(axis) {
		panic(engine.Errorf("Split", "sizes %v do not make up axis %d of shape %v", slices.Clone(sizes), axis, x.Shape()))
	}
	return parts
}

// Unstack returns each position of x along an axis as a tensor without that axis, and so undoes [Stack]. The gradient
// costs what the parts that are used touch. It panics if the axis is out of range.
func Unstack(x *tensor.Tensor, axis int) []*tensor.Tensor {
	engine.Check("Unstack", x)
	axis = engine.Axis("Unstack", axis, engine.Dims(x))
	parts := make([]*tensor.Tensor, x.Dim(axis))
	for i := range parts {
		parts[i] = Squeeze(Slice(x, axis, i, i+1), axis)
	}
	return parts
}

// Pad surrounds x with a value. before and after give the number of new positions at the two ends of each of x's last
// axes; a negative number takes positions away. It panics if their lengths differ or exceed x's rank, if they take away
// more than there is, or if x's dtype cannot hold the value.
func Pad(x *tensor.Tensor, before, after []int, value float64) *tensor.Tensor {
	return engine.Apply(padOp, attr.List{attr.Ints("before", before...), attr.Ints("after", after...), attr.Float("value", value)}, x)
}

var padOp = &engine.Op{Name: "Pad", Kernel: func(c engine.Call) engine.Tensors {
	x, before, after := c.In.At(0), c.Attrs.Ints("before"), c.Attrs.Ints("after")
	fail := func(cause string) *tensor.Error {
		return engine.Errorf("Pad", "%v before and %v after shape %v: %s", before, after, x.Shape(), cause)
	}
	first := x.Rank() - len(before)
	if len(before) != len(after) || first < 0 {
		panic(fail("want two lists of one length, no longer than the shape"))
	}
	var room [8]int
	dims := append(room[:0], engine.Dims(x)...)
	for i := range before {
		size := &dims[first+i]
		if max(before[i], after[i]) > storage.MaxSize {
			panic(fail("the size overflows"))
		}
		if min(before[i], after[i]) < -*size || before[i]+after[i] < -*size {
			panic(fail("more is taken away than there is"))
		}
		*size += before[i] + after[i]
	}
	y := c.New(x.DType(), dims...)
	strided.Fill(y, scalar(c.Op.Name, c.Attrs.Float("value"), x))

	var axesRoom [8]strided.Axis
	axes, to, from := strided.Between(axesRoom[:0], dims, engine.Dims(x)), 0, 0
	for i := range before {
		a := &axes[first+i]
		a.Size += min(before[i], 0) + min(after[i], 0)
		to, from = to+max(before[i], 0)*a.Dst, from-min(before[i], 0)*a.Src
	}
	strided.Copy(y, to, x, from, axes...)
	return engine.One(y)
}}
