package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Reshape returns x's elements in another shape, without a copy. One size may be -1, and is worked out from the rest.
// It panics unless the shape has as many elements as x.
func Reshape(x *tensor.Tensor, shape ...int) *tensor.Tensor {
	return engine.Apply(reshapeOp, attr.List{attr.Shape("shape", shape...)}, x)
}

var reshapeOp = &engine.Op{Name: "Reshape", Kernel: func(c engine.Call) engine.Tensors {
	x, asked := c.In.At(0), c.Attrs.Shape("shape")
	var room [8]int
	dims := append(room[:0], asked...)
	if unknown := slices.Index(dims, -1); unknown >= 0 {
		if dims[unknown] = 1; slices.Contains(dims, -1) {
			panic(c.Errorf("shape %v has more than one unknown size", asked))
		}
		rest := c.Shape(dims...).Size
		if rest == 0 {
			panic(c.Errorf("the unknown size in %v could be anything, because another is 0", asked))
		}
		dims[unknown] = x.Size() / rest
	}
	if c.Shape(dims...).Size != x.Size() {
		panic(c.Errorf("shape %v has %d elements, which do not fit %v", x.Shape(), x.Size(), asked))
	}
	return engine.One(c.View(x, 0, dims...))
}}

// BroadcastTo repeats x to fill a shape. It panics unless each of x's sizes, counted from the end, is 1 or the shape's.
func BroadcastTo(x *tensor.Tensor, shape ...int) *tensor.Tensor {
	return engine.Apply(broadcastToOp, attr.List{attr.Shape("shape", shape...)}, x)
}

var broadcastToOp = &engine.Op{Name: "BroadcastTo", Kernel: func(c engine.Call) engine.Tensors {
	x, shape := c.In.At(0), c.Shape(c.Attrs.Shape("shape")...)
	if !broadcastsTo(engine.Dims(x), shape.Dims) {
		panic(c.Errorf("shape %v does not broadcast to %v", x.Shape(), shape))
	}
	if shape.Size == x.Size() {
		return engine.One(c.View(x, 0, shape.Dims...))
	}
	var room [8]strided.Axis
	axes, dims := strided.Between(room[:0], shape.Dims, shape.Dims), engine.Dims(x)
	for back, stride := 1, 1; back <= len(axes); back++ {
		a := &axes[len(axes)-back]
		if a.Src = 0; back <= len(dims) && dims[len(dims)-back] != 1 {
			a.Src, stride = stride, stride*a.Size
		}
	}
	y := c.New(x.DType(), shape.Dims...)
	strided.Copy(y, 0, x, 0, axes...)
	return engine.One(y)
}}

func broadcastsTo(dims, shape []int) bool {
	var room [8]int
	joined, ok := elementwise.Join(append(room[:0], shape...), dims)
	return ok && slices.Equal(joined, shape)
}

// Squeeze returns x without an axis of size 1. It copies nothing. It panics if the axis has another size.
func Squeeze(x *tensor.Tensor, axis int) *tensor.Tensor {
	engine.Check("Squeeze", x)
	if axis = engine.Axis("Squeeze", axis, engine.Dims(x)); x.Dim(axis) != 1 {
		panic(engine.Errorf("Squeeze", "axis %d of shape %v does not have size 1", axis, x.Shape()))
	}
	var room [8]int
	return Reshape(x, slices.Delete(append(room[:0], engine.Dims(x)...), axis, axis+1)...)
}

// ExpandDims returns x with a new axis of size 1, which has the given position in the result: -1 puts it last.
// It copies nothing. It panics if the position is out of range.
func ExpandDims(x *tensor.Tensor, axis int) *tensor.Tensor {
	engine.Check("ExpandDims", x)
	var room [8]int
	return Reshape(x, slices.Insert(append(room[:0], engine.Dims(x)...), newAxis("ExpandDims", axis, engine.Dims(x)), 1)...)
}

// newAxis returns the position of an axis to be added to dims as a count from the start, or panics in the name of op.
func newAxis(op string, axis int, dims []int) int {
	switch {
	case axis < -len(dims)-1 || axis > len(dims):
		panic(engine.Errorf(op, "a new axis at %d is out of range for shape %v", axis, dims))
	case len(dims) == storage.MaxRank:
		panic(engine.Errorf(op, "a new axis is past the limit of %d axes", storage.MaxRank))
	case axis < 0:
		return axis + len(dims) + 1
	}
	return axis
}

// checkShape panics in the name of op unless a tensor can have the given sizes.
func checkShape(op string, dims []int) {
	if _, err := storage.NewShape(dims); err != nil {
		panic(&tensor.Error{Op: op, Err: err})
	}
}

// Tile lays copies of x side by side: repeats has their number along each axis. If it has more entries than x has axes,
// the first ones make new axes. It panics if it has fewer, if one is negative, or if the result is too large.
func Tile(x *tensor.Tensor, repeats ...int) *tensor.Tensor {
	engine.Check("Tile", x)
	extra := len(repeats) - x.Rank()
	if extra < 0 {
		panic(engine.Errorf("Tile", "repeats %v have fewer entries than shape %v has axes", slices.Clone(repeats), x.Shape()))
	}
	var rooms [3][8]int
	from, to, dims := rooms[0][:0], rooms[1][:0], rooms[2][:0]
	for i, times := range repeats {
		size := 1
		if i >= extra {
			size = x.Dim(i - extra)
		}
		if times < 0 || times > storage.MaxSize/max(size, 1) {
			panic(engine.Errorf("Tile", "repeats %v of shape %v are negative, or overflow the limit of %d elements",
				slices.Clone(repeats), x.Shape(), storage.MaxSize))
		}
		if dims = append(dims, times*size); times != 1 {
			from, to = append(from, 1), append(to, times)
		}
		if size != 1 {
			from, to = append(from, size), append(to, size)
		}
	}
	checkShape("Tile", dims)
	checkShape("Tile", to)
	return Reshape(BroadcastTo(Reshape(x, from...), to...), dims...)
}
