package engine

import (
	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Cast is ops.Cast. It stands here because [Op.Widen] needs it.
func Cast(x *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	return Apply(castOp, attr.List{attr.DType("dtype", dtype)}, x)
}

var castOp = &Op{Name: "Cast", Kernel: func(c Call) Tensors {
	x, to := c.In.At(0), c.Attrs.DType("dtype")
	switch from := x.DType(); {
	case to < tensor.Bool || to > tensor.Complex128:
		panic(c.Errorf("%v is not a dtype", to))
	case from == to:
		return Same(c)
	case from.IsComplex() && !to.IsComplex():
		panic(c.Errorf("from %v to %v would drop the imaginary part; take Real or Abs first", from, to))
	}
	y := c.New(to, Dims(x)...)
	storage.Convert(Header(y).Span(), Header(y).Kind, Header(x).Span(), Header(x).Kind)
	return One(y)
}}

func isNarrow(h *storage.Header) bool { return h.Kind == storage.Float16 || h.Kind == storage.BFloat16 }

func runWidened(op *Op, attrs attr.List, in Tensors) Tensors {
	return Widened(op.Name, in, func(in Tensors) Tensors { return run(op, attrs, in) })
}

// Widened checks in the name of op that the trainable inputs have one dtype, and calls f. If that dtype is Float16 or
// BFloat16, f works in float32. It is [Op.Widen] for an op that is made of other ops.
func Widened(op string, in Tensors, f func(Tensors) Tensors) Tensors {
	var like *tensor.Tensor
	for i := range in.n {
		t := in.At(i)
		if err := Header(t).Check(); err != nil {
			panic(inputError(op, i, err))
		}
		if t.DType().IsTrainable() {
			if like == nil {
				like = t
			}
			SameDType(op, like, t)
		}
	}
	if like == nil || !isNarrow(Header(like)) {
		return f(in)
	}
	return castEach(f(castEach(in, like.DType(), tensor.Float32)), tensor.Float32, like.DType())
}

func castEach(ts Tensors, from, to tensor.DType) Tensors {
	var cast Tensors
	for i := range ts.n {
		t := ts.At(i)
		if t.DType() == from {
			t = Cast(t, to)
		}
		cast.Append(t)
	}
	return cast
}

// Number returns x as a constant scalar of like's dtype, in like's scope. An integer dtype must be able to hold it.
func Number(x float64, like *tensor.Tensor) *tensor.Tensor {
	h := storage.New(Header(like).Kind, storage.ScalarShape, (*storage.Scope).Inherit(nil, Header(like).Scope))
	if h.Kind == storage.Float64 {
		storage.As[float64](h.Span())[0] = x
	} else {
		storage.Convert(h.Span(), h.Kind, storage.SpanOf([]float64{x}), storage.Float64)
	}
	return Tensor(h)
}
