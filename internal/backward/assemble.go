package backward

import (
	"iter"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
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
		if p.Values = c.In.At(p.Input); p.Step == 0 {
			p.Indices = c.In.At(p.Input + 1)
		}
		if kind := engine.Header(sum).Kind; kind == storage.Float32 || kind == storage.Complex64 {
			addPiece[float32](sum, p)
		} else {
			addPiece[float64](sum, p)
		}
	}
	return engine.One(sum)
}}

func addPiece[E kernel.Float](sum *tensor.Tensor, p engine.Piece) {
	dst, src := engine.Reals[E](sum), engine.Reals[E](p.Values)
	if len(src) == 0 {
		return
	}
	outer, n, _ := engine.Around(engine.Dims(sum), p.Axis)
	inner := len(dst) / (outer * n)
	count := len(src) / (outer * inner)
	var indices []int64
	if p.Indices != nil {
		indices = engine.Indices("Assemble", p.Indices, n)
	}
	for o := range outer {
		block, values := dst[o*n*inner:], src[o*count*inner:][:count*inner]
		if p.Step == 1 {
			run := block[p.Start*inner:][:len(values)]
			kernel.Add(run, run, values)
			continue
		}
		for i := range count {
			at := p.Start + i*p.Step
			if indices != nil {
				at = int(indices[i])
			}
			row := block[at*inner:][:inner]
			kernel.Add(row, row, values[i*inner:][:inner])
		}
	}
}
