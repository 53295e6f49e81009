package ops_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleSoftmax() {
	hidden := math.Inf(-1)
	fmt.Println(tensor.Values[float64](ops.Softmax(tensor.New([]float64{1000, 1000, hidden, hidden}, 2, 2), -1)))
	// Output: [0.5 0.5 0 0]
}

func ExampleSparseSoftmaxCrossEntropy() {
	logits := tensor.New([]float32{0, 0, 5, 0, 1, 2}, 3, 2)
	losses := ops.SparseSoftmaxCrossEntropy(logits, tensor.Vector(1, 0, ops.IgnoreLabel))
	fmt.Printf("%.3f\n", tensor.Values[float32](losses))
	// Output: [0.693 0.007 0.000]
}

func ExampleLayerNorm() {
	y := ops.LayerNorm(tensor.New([]float64{1, 3, 100, 80}, 2, 2), tensor.Vector(1.0, 2), nil, 0)
	fmt.Printf("%.1f\n", tensor.Values[float64](y))
	// Output: [-1.0 2.0 1.0 -2.0]
}

func ExampleAttention() {
	// With equal scores, each query takes the mean of the values that it may see.
	zeros, values := tensor.Zeros(tensor.Float64, 3, 4), tensor.New([]float64{3, 6, 9}, 3, 1)
	y := ops.Attention(zeros, zeros, values, nil, ops.AttentionOptions{Causal: true})
	fmt.Printf("%.1f\n", tensor.Values[float64](y))
	// Output: [3.0 4.5 6.0]
}

func ExampleSelfAttention() {
	const batch, time, width, heads = 2, 5, 8, 4
	x, inProjection := tensor.Ones(tensor.Float32, batch, time, width), tensor.Ones(tensor.Float32, 3*width, width)
	y := ops.SelfAttention(ops.Linear(x, inProjection, nil), nil, heads, ops.AttentionOptions{Causal: true})
	fmt.Println(y.Shape())
	// Output: [2 5 8]
}

func ExampleLSTM() {
	const batch, time, hidden = 2, 3, 1
	gates, weight := tensor.Ones(tensor.Float64, batch, time, 4*hidden), tensor.Zeros(tensor.Float64, 4*hidden, hidden)
	state := tensor.Zeros(tensor.Float64, batch, hidden)
	outputs, h, _ := ops.LSTM(gates, weight, state, state, tensor.Vector(3, 1))
	fmt.Printf("%.2f %.2f\n", tensor.Values[float64](outputs), tensor.Values[float64](h))
	// Output: [0.37 0.55 0.62 0.37 0.00 0.00] [0.62 0.37]
}

func TestNetworkOpsRefuse(t *testing.T) {
	f := func(shape ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, shape...) }
	b := func(shape ...int) *tensor.Tensor { return tensor.Zeros(tensor.Bool, shape...) }
	var o ops.AttentionOptions
	for _, c := range []struct {
		op, cause string
		call      func()
	}{
		{"Softmax", "axis 2", func() { ops.Softmax(f(2, 3), 2) }},
		{"Softmax", "input 0", func() { ops.Softmax(nil, 0) }},
		{"LogSoftmax", "int64", func() { ops.LogSoftmax(tensor.Vector(1, 2), 0) }},
		{"SparseSoftmaxCrossEntropy", "label 3", func() { ops.SparseSoftmaxCrossEntropy(f(1, 3), tensor.Vector(3)) }},
		{"SparseSoftmaxCrossEntropy", "label -1", func() { ops.SparseSoftmaxCrossEntropy(f(1, 3), tensor.Vector(-1)) }},
		{"SparseSoftmaxCrossEntropy", "want integers", func() { ops.SparseSoftmaxCrossEntropy(f(1, 3), f(1)) }},
		{"SparseSoftmaxCrossEntropy", "[2 3]", func() { ops.SparseSoftmaxCrossEntropy(f(2, 3), tensor.Vector(0)) }},
		{"SoftmaxCrossEntropy", "axis -1", func() { ops.SoftmaxCrossEntropy(f(), f()) }},
		{"SigmoidCrossEntropy", "dtypes differ", func() { ops.SigmoidCrossEntropy(f(1), tensor.Vector(1)) }},
		{"SquaredError", "[3 1]", func() { ops.SquaredError(f(3, 1), f(3)) }},
		{"Huber", "delta is NaN", func() { ops.Huber(f(1), f(1), math.NaN()) }},
		{"BiasAdd", "want [2]", func() { ops.BiasAdd(f(2, 3), f(3), 0) }},
		{"BiasAdd", "bool", func() { ops.BiasAdd(b(2), b(2), 0) }},
		{"LayerNorm", "the bias is [1]", func() { ops.LayerNorm(f(2, 3), nil, f(1), 0) }},
		{"LayerNorm", "dtypes differ", func() { ops.LayerNorm(f(1), tensor.Vector(1.0), nil, 0) }},
		{"RMSNorm", "epsilon", func() { ops.RMSNorm(f(3), nil, -1) }},
		{"BatchNorm", "axis 1", func() { ops.BatchNorm(f(3), nil, nil, 0) }},
		{"GroupNorm", "2 groups", func() { ops.GroupNorm(f(1, 3), nil, nil, 2, 0) }},
		{"GroupNorm", "0 groups", func() { ops.GroupNorm(f(1, 3), nil, nil, 0, 0) }},
		{"Attention", "k is [2 4]", func() { ops.Attention(f(2, 3), f(2, 4), f(2, 3), nil, o) }},
		{"Attention", "leading axes", func() { ops.Attention(f(2, 1, 1), f(3, 1, 1), f(1, 1), nil, o) }},
		{"Attention", "want bool", func() { ops.Attention(f(1, 1), f(1, 1), f(1, 1), f(1, 1), o) }},
		{"Attention", "the mask is [2 1]", func() { ops.Attention(f(1, 1), f(1, 1), f(1, 1), b(2, 1), o) }},
		{"SelfAttention", "2 heads", func() { ops.SelfAttention(f(1, 1, 9), nil, 2, o) }},
		{"SelfAttention", "the mask is [3]", func() { ops.SelfAttention(f(1, 2, 3), b(3), 1, o) }},
		{"LSTM", "the weight is [4 2]", func() { ops.LSTM(f(1, 1, 4), f(4, 2), f(1, 1), f(1, 1), nil) }},
		{"LSTM", "c is [2 1]", func() { ops.LSTM(f(1, 1, 4), f(4, 1), f(1, 1), f(2, 1), nil) }},
		{"LSTM", "want integers", func() { ops.LSTM(f(1, 1, 4), f(4, 1), f(1, 1), f(1, 1), f(1)) }},
		{"LSTM", "length 2", func() { ops.LSTM(f(1, 1, 4), f(4, 1), f(1, 1), f(1, 1), tensor.Vector(2)) }},
	} {
		var e *tensor.Error
		if err := tensor.Try(c.call); !errors.As(err, &e) || e.Op != c.op || !strings.Contains(e.Error(), c.cause) {
			t.Errorf("got %v; want an error of %s that mentions %q", err, c.op, c.cause)
		}
	}
}
