package gradients_test

import (
	"math"
	"testing"

	"github.com/gradtape/gradtape/internal/reference"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// TestRowsThatAreLeftOut spoils the first row of an input, which the op, or what follows it, leaves out. Every derivative
// must be as if the row were sound.
func TestRowsThatAreLeftOut(t *testing.T) {
	first, minusInf := tensor.New([]bool{true, false}, 2, 1), math.Inf(-1)
	second := func(y *tensor.Tensor) *tensor.Tensor { return ops.Slice(y, 0, 1, 2) }
	for _, c := range []struct {
		name   string
		spoilt float64
		shapes [][]int
		f      networkFunc
	}{
		{"an ignored label", math.NaN(), [][]int{{2, 3}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return ops.SparseSoftmaxCrossEntropy(in[0], tensor.Vector[int32](ops.IgnoreLabel, 1))
		}},
		{"an unused loss", math.NaN(), [][]int{{2, 3}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return second(ops.SparseSoftmaxCrossEntropy(in[0], tensor.Vector[uint8](0, 1)))
		}},
		{"an unused softmax", math.Inf(1), [][]int{{2, 3}}, func(in ...*tensor.Tensor) *tensor.Tensor { return second(ops.Softmax(in[0], 1)) }},
		{"a zero target", minusInf, [][]int{{2, 3}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return ops.SoftmaxCrossEntropy(in[0], ops.Cast(tensor.New([]int{0, 0, 0, 0, 1, 0}, 2, 3), in[0].DType()))
		}},
		{"an unused LayerNorm", math.NaN(), [][]int{{2, 19}, {19}, {19}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return second(ops.LayerNorm(in[0], in[1], in[2], 1e-5))
		}},
		{"an unused RMSNorm", math.Inf(1), [][]int{{2, 19}, {19}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return second(ops.RMSNorm(in[0], in[1], 1e-5))
		}},
		{"an unused GroupNorm", math.NaN(), [][]int{{2, 68}, {4}, {4}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			return second(ops.GroupNorm(ops.Reshape(in[0], 2, 4, 17), in[1], in[2], 2, 1e-5))
		}},
		{"an empty sequence", math.NaN(), [][]int{{2, 8}, {4, 1}, {2, 1}, {2, 1}}, func(in ...*tensor.Tensor) *tensor.Tensor {
			outputs, h, c := ops.LSTM(ops.Reshape(in[0], 2, 2, 4), in[1], in[2], in[3], tensor.Vector(0, 2))
			return ops.Add(ops.Reshape(outputs, 2, 2), ops.Mul(h, c))
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, dtype := range []tensor.DType{tensor.Float32, tensor.Float64} {
				var in []*tensor.Tensor
				for i, shape := range c.shapes {
					in = append(in, ops.Cast(noise(i, shape...), dtype))
				}
				want := everyDerivative(c.f, in)
				in[0] = ops.Where(first, c.spoilt, in[0])
				if err := reference.Compare(everyDerivative(c.f, in), want, 1e-5); err != nil {
					t.Error(dtype, err)
				}
			}
		})
	}
}

func TestRowOfMinusInfinity(t *testing.T) {
	x := tensor.Full(tensor.Float32, math.Inf(-1), 1, 3)
	for name, c := range map[string]struct {
		f    networkFunc
		want float64
	}{
		"Softmax":    {func(in ...*tensor.Tensor) *tensor.Tensor { return ops.Softmax(in[0], 1) }, 0},
		"LogSoftmax": {func(in ...*tensor.Tensor) *tensor.Tensor { return ops.LogSoftmax(in[0], 1) }, math.Inf(-1)},
		"SparseSoftmaxCrossEntropy": {func(in ...*tensor.Tensor) *tensor.Tensor {
			return ops.SparseSoftmaxCrossEntropy(in[0], tensor.Vector(1))
		}, math.Inf(1)},
		"SigmoidCrossEntropy": {func(in ...*tensor.Tensor) *tensor.Tensor {
			return ops.SigmoidCrossEntropy(in[0], ops.ZerosLike(in[0]))
		}, 0},
	} {
		in, directions := []*tensor.Tensor{x}, noiseLike(1, x)
		values, tangents := tape.JVP(c.f, in, directions)
		_, grads := tape.VJP(c.f, in, noiseLike(2, values...))
		_, curvatures := tape.HVP(c.f, in, directions)
		y, zeros := values[0], ops.ZerosLike(x)
		want := reference.Tensors{tensor.Full(y.DType(), c.want, y.Shape()...), ops.ZerosLike(y), zeros, zeros}
		if err := reference.Compare(reference.Tensors{y, tangents[0], grads[0], curvatures[0]}, want, 0); err != nil {
			t.Error(name, err)
		}
	}
}

// The gradient of an entropy is infinite at a probability of zero, and the softmax must not turn that into NaN.
func TestEntropyOfMaskedSoftmax(t *testing.T) {
	gradient := tape.Grad(func(x *tensor.Tensor) *tensor.Tensor { return ops.Sqrt(ops.Softmax(x, 0)) })
	want := ops.Pad(gradient(tensor.Vector(1.0, 2)), []int{0}, []int{1}, 0)
	if err := reference.Compare(reference.Tensors{gradient(tensor.Vector(1, 2, math.Inf(-1)))}, reference.Tensors{want}, 1e-14); err != nil {
		t.Error(err)
	}
}

func TestNormalizationFarFromZero(t *testing.T) {
	near := ops.Cast(ops.Round(ops.Mul(noise(1, 3, 1000), 4)), tensor.Float32)
	far := ops.Add(near, 10_000)
	for name, f := range map[string]func(x *tensor.Tensor) *tensor.Tensor{
		"LayerNorm": func(x *tensor.Tensor) *tensor.Tensor { return ops.LayerNorm(x, nil, nil, 0) },
		"BatchNorm": func(x *tensor.Tensor) *tensor.Tensor { return ops.BatchNorm(ops.Transpose(x, 1, 0), nil, nil, 0) },
		"GroupNorm": func(x *tensor.Tensor) *tensor.Tensor { return ops.GroupNorm(ops.Reshape(x, 3, 4, -1), nil, nil, 2, 0) },
	} {
		if err := reference.Compare(reference.Tensors{f(far)}, reference.Tensors{f(near)}, 2e-4); err != nil {
			t.Error(name, err)
		}
	}
}
