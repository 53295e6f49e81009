package backward

import (
	"iter"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Assemble returns the sum of pieces of a gradient of the given shape. One op takes them all, so that n pieces cost what
// they touch, and not n times the whole, at every order.
func Assemble(shape []int, pieces []engine.Piece) *tensor.Tensor {
	var in engine.Tensors
	places := make([]int, 0, 3*len(pieces))
	for _, p := range pieces {
		in.Append(p.Values)
		if p.Indices != nil {
			in.Append(p.Indices)
			p.Step = 0
		}
		places = append(places, p.Axis, p.Start, p.Step)
	}
	attrs := attr.List{attr.Shape("shape", shape...), attr.Ints("places", places...)}
	out := engine.Run(engine.Call{Op: assembleOp, Attrs: attrs, In: in})
	return out.At(0)
}

// Places yields the pieces of a call of Assemble, without their tensors. Input is the position of a piece's values among
// the inputs. If Step is 0, its indices come next.
func Places(attrs attr.List) iter.Seq[engine.Piece] {
	return func(yield func(engine.Piece) bool) {
		input := 0
		for places := attrs.Ints("places"); len(places) > 0; places = places[3:] {
			p := engine.Piece{Input: input, Axis: places[0], Start: places[1], Step: places[2]}
			if !yield(p) {
				return
			}
			if input++; p.Step == 0 {
				input++
			}
		}
	}
}

var assembleOp = &engine.Op{Name: "Assemble", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	sum := c.Zeros(c.In.At(0).DType(), c.Attrs.Shape("shape")...)
	for p := range Places(c.Attrs) {
		values := c.In.At(p.Input)
		at := strided.Along(engine.Dims(sum), p.Axis, 0)
		if p.Step == 0 {
			at.Indices = engine.Indices(c.Op.Name, c.In.At(p.Input+1), at.N)
			at.Count = len(at.Indices)
		} else {
			at.Start, at.Step, at.Count = p.Start, p.Step, values.Dim(p.Axis)
		}
		strided.Add(sum, values, at)
	}
	return engine.One(sum)
}}

// PutAlongAxis is the transpose of ops.TakeAlongAxis: it adds each of the values to zeros, at its index along an axis of
// the given size. The axis is counted from the start.
func PutAlongAxis(values, indices *tensor.Tensor, axis, size int) *tensor.Tensor {
	return engine.Apply(putAlongAxisOp, attr.List{attr.Int("axis", axis), attr.Int("size", size)}, values, indices)
}

var putAlongAxisOp = &engine.Op{Name: "PutAlongAxis", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	values, axis := c.In.At(0), c.Attrs.Int("axis")
	var room [8]int
	dims := append(room[:0], engine.Dims(values)...)
	dims[axis] = c.Attrs.Int("size")
	sum, at := c.Zeros(values.DType(), dims...), strided.Along(dims, axis, values.Dim(axis))
	at.Indices, at.PerElement = engine.Indices(c.Op.Name, c.In.At(1), at.N), true
	strided.Add(sum, values, at)
	return engine.One(sum)
}}
