package checker

import (
	"math"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A precision is what can be asked of a function that computes in one float dtype.
type precision struct {
	dtype     tensor.DType
	epsilon   float64 // the spacing of the numbers at 1
	tiny      float64 // the least step worth taking
	tolerance float64 // the relative error that a right rule may have
	sharpness float64 // the widest relative error bar that can support a pass
	margin    float64 // how many roundings still count as nothing
	ratio     float64 // of one step to the next: irrational, so that the rungs do not share their rounding errors
}

func newPrecision(dtype tensor.DType, epsilon, tiny float64) precision {
	tolerance, ratio := math.Pow(epsilon, 0.4), math.SqrtE // few steps are clear of both truncation and rounding
	if dtype == tensor.Float64 {
		ratio = math.E
	}
	return precision{dtype, epsilon, tiny, tolerance, max(1e-3, 3*tolerance), math.Pow(epsilon, -0.2), ratio}
}

var (
	double     = newPrecision(tensor.Float64, 0x1p-52, 0x1p-1022)
	single     = newPrecision(tensor.Float32, 0x1p-23, 0x1p-126)
	precisions = map[tensor.DType]precision{
		tensor.Float64: double, tensor.Complex128: double, tensor.Float32: single, tensor.Complex64: single,
		tensor.Float16:  newPrecision(tensor.Float16, 0x1p-10, 0x1p-22),
		tensor.BFloat16: newPrecision(tensor.BFloat16, 0x1p-7, 0x1p-126),
	}
)

// coarser returns the coarser of p and a dtype's precision.
func (p precision) coarser(dtype tensor.DType) precision {
	if q := precisions[dtype]; q.epsilon > p.epsilon {
		return q
	}
	return p
}

// round returns the number of p's dtype that is nearest to x.
func (p precision) round(x float64) float64 {
	if p.dtype == tensor.Float64 {
		return x
	}
	return engine.Cast(tensor.Scalar(x), p.dtype).Item()
}

// parts returns how many real numbers make one element.
func parts(dtype tensor.DType) int {
	if dtype.IsComplex() {
		return 2
	}
	return 1
}

// wide returns the dtype of double precision that holds a trainable dtype's values.
func wide(dtype tensor.DType) tensor.DType {
	if dtype.IsComplex() {
		return tensor.Complex128
	}
	return tensor.Float64
}

// flatten returns a copy of the real numbers in trainable tensors: a complex element gives two. By the conjugate
// convention, a complex gradient is the gradient of those parts.
func flatten(ts ...*tensor.Tensor) []float64 {
	var all []float64
	for _, t := range ts {
		if t.DType().IsTrainable() {
			all = append(all, engine.Reals[float64](engine.Cast(bare(t), wide(t.DType())))...)
		}
	}
	return all
}

// unflatten is the inverse of flatten, for a tensor of like's dtype and shape.
func unflatten(values []float64, like *tensor.Tensor) *tensor.Tensor {
	t := engine.Zeros(storage.Kind(wide(like.DType())), engine.Header(like).Shape, nil)
	copy(engine.Reals[float64](t), values)
	return engine.Cast(t, like.DType())
}

// unflattenAll shares values out among the trainable tensors of a list, and gives nil for the others.
func unflattenAll(values []float64, like []*tensor.Tensor) []*tensor.Tensor {
	ts := make([]*tensor.Tensor, len(like))
	for i, t := range like {
		if t.DType().IsTrainable() {
			n := t.Size() * parts(t.DType())
			ts[i], values = unflatten(values[:n], t), values[n:]
		}
	}
	return ts
}

// bare returns t's value on no recorder and in no reuse scope.
func bare(t *tensor.Tensor) *tensor.Tensor { return engine.Tensor(engine.Header(t).Detach()) }

// A norm is a Euclidean norm that is built up term by term, without overflow. It passes over terms that are not finite.
type norm struct{ scale, sum float64 }

func (n *norm) add(x float64) {
	switch x = math.Abs(x); {
	case x == 0 || !finite(x):
	case x > n.scale:
		r := n.scale / x
		n.scale, n.sum = x, n.sum*r*r+1
	default:
		r := x / n.scale
		n.sum += r * r
	}
}

func (n *norm) value() float64 { return n.scale * math.Sqrt(n.sum) }
