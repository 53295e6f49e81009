package tape_test

import (
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

type function = func(*tensor.Tensor) *tensor.Tensor

func list(ts ...*tensor.Tensor) []*tensor.Tensor { return ts }

// forward is Grad by forward mode, for an element-wise function.
func forward(f function) function {
	return func(x *tensor.Tensor) *tensor.Tensor {
		_, tangents := tape.JVP(f, list(x), list(ops.OnesLike(x)))
		return tangents[0]
	}
}

var modes = map[string]func(function) function{"reverse": tape.Grad, "forward": forward}

func cube(x *tensor.Tensor) *tensor.Tensor { return ops.Mul(x, ops.Square(x)) }

func TestEveryOrderOfModes(t *testing.T) {
	derivatives := [][]float64{{3, 12}, {6, 12}, {6, 6}, {0, 0}}
	var descend func(t *testing.T, f function, order int)
	descend = func(t *testing.T, f function, order int) {
		for name, derive := range modes {
			t.Run(name, func(t *testing.T) {
				want(t, derive(f)(tensor.Vector(1.0, 2)), derivatives[order]...)
				if order+1 < len(derivatives) {
					descend(t, derive(f), order+1)
				}
			})
		}
	}
	descend(t, cube, 0)
}

func TestPerturbationConfusion(t *testing.T) {
	for _, outer := range modes {
		for _, inner := range modes {
			f := func(x *tensor.Tensor) *tensor.Tensor {
				return ops.Mul(x, inner(func(y *tensor.Tensor) *tensor.Tensor { return ops.Add(x, y) })(x))
			}
			want(t, outer(f)(tensor.Scalar(1.0)), 1)
		}
	}
}

func TestJVPOutputs(t *testing.T) {
	f := func(in ...*tensor.Tensor) []*tensor.Tensor {
		return list(ops.Mul(ops.Gather(in[0], in[1], 0), in[2]), ops.Cast(in[0], tensor.Int64), in[2], in[0])
	}
	inputs := list(tensor.Vector(1.0, 2, 3), tensor.Vector(2, 2, 0), tensor.Scalar(10.0))
	outputs, tangents := tape.JVP(f, inputs, list(tensor.Vector(4.0, 5, 6), nil, nil))
	want(t, outputs[0], 30, 30, 10)
	want(t, tangents[0], 60, 60, 40)
	if tangents[1] != nil {
		t.Errorf("an integer output has the tangent %v", tangents[1])
	}
	want(t, tangents[2], 0)
	want(t, tangents[3], 4, 5, 6)
}

func TestJVPComplex(t *testing.T) {
	z, v := 1+2i, 3-1i
	f := func(z *tensor.Tensor) *tensor.Tensor { return ops.Add(cube(z), ops.Conj(z)) }
	_, tangents := tape.JVP(f, list(tensor.Scalar(z)), list(tensor.Scalar(v)))
	if got, want := tensor.Values[complex128](tangents[0])[0], 3*z*z*v+3+1i; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHVP(t *testing.T) {
	f := func(x, y, c *tensor.Tensor) *tensor.Tensor { return ops.Mul(c, ops.Mul(ops.Square(x), y)) }
	one := tensor.Scalar(1.0)
	grads, products := tape.HVP(f, list(tensor.Scalar(2.0), tensor.Scalar(3.0), one), list(one, tensor.Scalar(10.0), nil))
	want(t, grads[0], 12)
	want(t, grads[1], 4)
	want(t, products[0], 46)
	want(t, products[1], 4)
	if grads[2] != nil || products[2] != nil {
		t.Error("a constant input has a derivative")
	}
}
