package tape_test

import (
	"math"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/internal/reference"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// TestScalarsMatchVectors holds the sweep on Go numbers, which a long tape of scalars takes, to the sweep on tensors, which a
// tape of vectors of one element takes: for every op of one or two inputs, at its corners too.
func TestScalarsMatchVectors(t *testing.T) {
	points := []float64{0, 1, -1, 0.3, 2.5, math.Inf(1), math.NaN()}
	for _, op := range ops.List() {
		if _, err := ops.Run(op.Name, []*tensor.Tensor{tensor.Scalar(1.0), tensor.Scalar(1.0)}[:min(len(op.Inputs), 2)]); err != nil || len(op.Attrs) > 0 {
			continue
		}
		gradients := func(a, b float64, shape ...int) []*tensor.Tensor {
			fixed := tensor.New([]float64{b}, shape...)
			_, grads := tape.VJP(func(a, b *tensor.Tensor) *tensor.Tensor {
				sum := ops.Mul(a, b)
				for _, in := range [][]*tensor.Tensor{{a, b}, {a, fixed}, {fixed, a}, {b, b}} {
					y, err := ops.Run(op.Name, in[:len(op.Inputs)])
					if err != nil {
						t.Fatal(err)
					}
					for range 8 { // the reshapes take the sweep from numbers to tensors and back
						sum = ops.Add(ops.Reshape(sum, shape...), ops.Cast(ops.Real(y[0]), tensor.Float64))
					}
				}
				return sum
			}, []*tensor.Tensor{tensor.New([]float64{a}, shape...), fixed}, nil)
			return []*tensor.Tensor{ops.Reshape(grads[0]), ops.Reshape(grads[1])}
		}
		for _, a := range points {
			for _, b := range points {
				if err := reference.Compare(gradients(a, b), gradients(a, b, 1), 0); err != nil {
					t.Errorf("%s at %v, %v: %v", op.Name, a, b, err)
				}
			}
		}
	}
}

// TestRecordedScalarsKeepTheirValues holds the scalars that a tape makes in bulk to those made with no tape, while it is open
// and after it has closed.
func TestRecordedScalarsKeepTheirValues(t *testing.T) {
	for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64, tensor.Complex64} {
		a, b := ops.Cast(tensor.Scalar(0.3), dtype), ops.Cast(tensor.Scalar(1.7), dtype)
		tp := tape.New()
		var got, want []*tensor.Tensor
		for _, op := range ops.List() {
			for _, in := range [][]*tensor.Tensor{{tp.Watch(a), b}, {a, tp.Watch(b)}, {tp.Watch(a), tp.Watch(b)}} {
				plain, err := ops.Run(op.Name, []*tensor.Tensor{a, b}[:min(len(op.Inputs), 2)])
				if err != nil {
					continue
				}
				recorded, err := ops.Run(op.Name, in[:min(len(op.Inputs), 2)])
				if err != nil {
					t.Fatal(err)
				}
				got, want = append(got, recorded...), append(want, plain...)
			}
		}
		for _, state := range []string{"open", "closed"} {
			negated := slices.Clone(got)
			for i, y := range got {
				if y.DType() == dtype { // an op reads the tensor beneath a closed tape's handle
					negated[i] = ops.Neg(ops.Neg(y))
				}
			}
			if err := reference.Compare(negated, want, 0); err != nil || len(want) < 50 {
				t.Errorf("%d results in %v, with the tape %s: %v", len(want), dtype, state, err)
			}
			tp.Close()
		}
	}
}
