package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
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
	var room [8]int
	if joined, ok := elementwise.Join(append(room[:0], shape.Dims...), engine.Dims(x)); !ok || !slices.Equal(joined, shape.Dims) {
		panic(c.Errorf("shape %v does not broadcast to %v", x.Shape(), shape))
	}
	if shape.Size == x.Size() {
		return engine.One(c.View(x, 0, shape.Dims...))
	}
	y := c.New(x.DType(), shape.Dims...)
	if shape.Size > 0 {
		elementwise.Broadcast(repeatLoops[x.DType().Size()], engine.Header(y), engine.Header(x))
	}
	return engine.One(y)
}}

// repeatLoops copy or repeat elements, by their width.
var repeatLoops = [...]*engine.Loop{
	1: {Run: repeat[uint8]}, 2: {Run: repeat[uint16]}, 4: {Run: repeat[uint32]}, 8: {Run: repeat[uint64]},
	16: {Run: repeat[[2]uint64]},
}

func repeat[E any](dst, src, _, _ storage.Span) {
	if src.Len == 1 {
		kernel.Fill(storage.As[E](dst), storage.As[E](src)[0])
	} else {
		copy(storage.As[E](dst), storage.As[E](src))
	}
}
