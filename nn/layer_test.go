package nn_test

import (
	"math"
	"testing"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/internal/nntest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func training(seed uint64) *nn.Pass {
	return nn.NewPass(nn.PassOptions{Training: true, Generator: tensor.NewGenerator(seed)})
}

// An even draw within ±bound has the standard deviation bound/√3.
func TestInitialValues(t *testing.T) {
	g := tensor.NewGenerator(1)
	byFan := func(fan float64) float64 { return 1 / math.Sqrt(3*fan) }
	attention := nn.NewMultiHeadAttention(g, 64, 4, ops.AttentionOptions{})
	for name, c := range map[string]struct {
		v   *tensor.Variable
		std float64
	}{
		"linear":         {nn.NewLinear(g, 50, 80).Weight, byFan(50)},
		"bias":           {nn.NewLinear(g, 2, 4000).Bias, byFan(2)},
		"complex":        {nn.NewLinear(g, 50, 80, nn.DType(tensor.Complex64)).Weight, math.Sqrt2 * byFan(50)},
		"embedding":      {nn.NewEmbedding(g, 50, 80).Weight, 1},
		"conv":           {nn.NewConv1D(g, 40, 80, 3, ops.Conv1DOptions{Groups: 2}).Weight, byFan(20 * 3)},
		"conv transpose": {nn.NewConvTranspose2D(g, 40, 20, [2]int{2, 3}, ops.ConvTranspose2DOptions{}).Weight, byFan(20 * 6)},
		"lstm":           {nn.NewLSTM(g, 50, 20, nn.RecurrentOptions{}).Cells[0].WeightIH, byFan(20)},
		"attention":      {attention.InProjWeight, math.Sqrt(2.0 / (64 + 192))},
		"attention bias": {attention.OutProj.Bias, 0},
		"Glorot":         {nn.NewConv1D(g, 20, 80, 3, ops.Conv1DOptions{}, nn.Init(nn.Glorot)).Weight, math.Sqrt(2.0 / (60 + 240))},
		"He":             {nn.NewLinear(g, 50, 80, nn.Init(nn.He)).Weight, math.Sqrt(2.0 / 50)},
		"complex He":     {nn.NewLinear(g, 50, 80, nn.Init(nn.He), nn.DType(tensor.Complex128)).Weight, math.Sqrt(2.0 / 50)},
		"He's bias":      {nn.NewLinear(g, 50, 80, nn.Init(nn.He)).Bias, 0},
	} {
		if std := math.Sqrt(ops.Mean(ops.Square(ops.Abs(c.v.Value()))).Item()); math.Abs(std-c.std) > 0.04*c.std {
			t.Errorf("%s: the standard deviation is %v; want %v", name, std, c.std)
		}
	}
}

func TestOrthogonal(t *testing.T) {
	g := tensor.NewGenerator(1)
	wide, tall := ops.Reshape(nn.Orthogonal(g, tensor.Float64, 3, 2, 4), 3, 8), nn.Orthogonal(g, tensor.Float64, 7, 3)
	nntest.Near(t, "WWᵀ", ops.MatMulWith(wide, wide, ops.MatMulOptions{TransposeB: true}), tensor.Eye(tensor.Float64, 3), 1e-14)
	nntest.Near(t, "WᵀW", ops.MatMulWith(tall, tall, ops.MatMulOptions{TransposeA: true}), tensor.Eye(tensor.Float64, 3), 1e-14)
	nntest.Near(t, "no rows", nn.Orthogonal(g, tensor.Float32, 0, 3), tensor.Zeros(tensor.Float32, 0, 3), 0)
	sum := 0.0
	for range 200 {
		sum += nn.Orthogonal(g, tensor.Float64, 2, 2).At(0, 0)
	}
	if math.Abs(sum) > 40 {
		t.Errorf("the first element has the mean %v; want about 0", sum/200)
	}
}

func TestDropout(t *testing.T) {
	x, layer := tensor.Ones(tensor.Float32, 10000), nn.Dropout{Rate: 0.75}
	p := training(1)
	first, second := layer.Forward(p, x), layer.Forward(p, x)
	nntest.Near(t, "the greatest", ops.Max(first), tensor.Scalar(4), 0)
	nntest.Near(t, "the mean", ops.Mean(first), tensor.Scalar(1), 0.06)
	nntest.Near(t, "the mean product of two draws", ops.Mean(ops.Mul(first, second)), tensor.Scalar(1), 0.15)
	nntest.Near(t, "a replay", layer.Forward(training(1), x), first, 0)
	nntest.Near(t, "an evaluation", layer.Forward(p.Eval(), x), x, 0)
}

func TestRecurrentPaddingCountsForNothing(t *testing.T) {
	g, o := tensor.NewGenerator(1), nn.RecurrentOptions{Layers: 2, Bidirectional: true}
	lstm, gru := nn.NewLSTM(g, 2, 3, o, double), nn.NewGRU(g, 2, 3, o, double)
	run := func(x, lengths *tensor.Tensor) *tensor.Tensor {
		p, tp := eval.Record()
		a, b, c := lstm.Run(p, x, nil, nil, lengths)
		d, e := gru.Run(p, x, nil, lengths)
		sources := []*tensor.Tensor{p.Read(lstm.Cells[1].WeightIH), p.Read(gru.Cells[1].WeightIH)}
		return joined(nntest.Must(tp.Gradient(ops.Square(joined(a, b, c, d, e)), sources...))...)
	}
	x := g.Normal(tensor.Float64, 0, 1, 1, 2, 2)
	padded := ops.Pad(x, []int{1, 0, 0}, []int{0, 3, 0}, math.NaN())
	nntest.Near(t, "the gradient", run(padded, tensor.Vector[uint8](0, 2)), run(x, nil), 1e-14)

	for _, layer := range []nn.Layer{lstm, gru} {
		nntest.Near(t, "no steps", layer.Forward(eval, tensor.Zeros(tensor.Float64, 2, 0, 2)), tensor.Zeros(tensor.Float64, 2, 0, 6), 0)
	}
}

func TestNarrowFloats(t *testing.T) {
	build := func(dtype tensor.DType) nn.Sequential {
		g, with := tensor.NewGenerator(1), nn.DType(dtype)
		return nn.Sequential{
			nn.NewTransformerBlock(g, 4, 2, nn.TransformerOptions{}, with), nn.NewLSTM(g, 4, 4, nn.RecurrentOptions{}, with),
			nn.NewGRU(g, 4, 4, nn.RecurrentOptions{}, with), nn.NewBatchNorm(5, with, nn.NoBias()), nn.NewRMSNorm(4, with),
		}
	}
	x, labels := tensor.NewGenerator(2).Normal(tensor.Float32, 0, 1, 3, 5, 4), tensor.Ones(tensor.Uint8, 3, 5)
	for _, p := range []*nn.Pass{eval, training(1)} {
		want := nn.CrossEntropy(build(tensor.Float32).Forward(p, x), labels)
		for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16} {
			got := nn.CrossEntropy(build(dtype).Forward(p, ops.Cast(x, dtype)), labels)
			if nntest.Near(t, "the loss", got, want, 0.03); got.DType() != dtype {
				t.Errorf("the loss is %v; want %v", got.DType(), dtype)
			}
		}
	}
	many := tensor.Full(tensor.Float16, 100, 1000) // their sum would overflow
	nntest.Near(t, "the mean", nn.MeanSquaredError(many, ops.ZerosLike(many)), tensor.Scalar(1e4), 0)
}

func TestIgnoredLabels(t *testing.T) {
	logits := tensor.New([]float64{math.NaN(), math.Inf(1), 1, 2}, 2, 2)
	none, one := tensor.Vector(ops.IgnoreLabel, ops.IgnoreLabel), tensor.Vector[int32](ops.IgnoreLabel, 1)
	for _, o := range []nn.CrossEntropyOptions{{}, {Weights: tensor.Vector(1.0, 3), Smoothing: 0.1}} {
		all := func(x *tensor.Tensor) *tensor.Tensor { return nn.CrossEntropyWith(x, none, o) }
		nntest.Near(t, "the loss", all(logits), tensor.Scalar(0), 0)
		nntest.Near(t, "the gradient", tape.Grad(all)(logits), ops.ZerosLike(logits), 0)
		alone := nn.CrossEntropyWith(tensor.Vector(1.0, 2), tensor.Scalar(1), o)
		nntest.Near(t, "the loss of one", nn.CrossEntropyWith(logits, one, o), alone, 1e-15)
	}
	nntest.Near(t, "the denominator", nn.CrossEntropyOptions{Weights: tensor.Vector(1, 3)}.Denominator(one), tensor.Scalar(3), 0)
	nntest.Near(t, "the accuracy of none", nn.Accuracy(logits, none), tensor.Scalar(0), 0)
	nntest.Near(t, "the accuracy of one", nn.Accuracy(logits, one), tensor.Scalar(1), 0)
	nntest.Near(t, "the matrix", nn.ConfusionMatrix(logits, one), tensor.New([]int{0, 0, 0, 1}, 2, 2), 0)
}

func TestComplexSquaredError(t *testing.T) {
	loss := nn.MeanSquaredError(tensor.Vector(3+4i, 1), tensor.Vector[complex128](0, 1))
	nntest.Near(t, "the loss", loss, tensor.Scalar(12.5), 1e-15)
}

func TestLayerMisuse(t *testing.T) {
	g := tensor.NewGenerator(1)
	zeros := func(shape ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, shape...) }
	gru, labels := nn.NewGRU(g, 2, 3, nn.RecurrentOptions{}), tensor.Vector(0, 2)
	nntest.Refuse(t, map[string]func(){
		"NewLinear: the sizes are [0 2]":           func() { nn.NewLinear(g, 0, 2) },
		"NewLinear: want a float or complex dtype": func() { nn.NewLinear(g, 1, 1, nn.DType(tensor.Int32)) },
		"NewLinear: Uniform: the generator is nil": func() { nn.NewLinear(nil, 1, 1) },
		"do not both divide into 2 groups":         func() { nn.NewConv1D(g, 4, 3, 1, ops.Conv1DOptions{Groups: 2}) },
		"3 channels do not divide into 2 groups":   func() { nn.NewGroupNorm(2, 3) },
		"does not divide into 3 heads":             func() { nn.NewTransformerBlock(g, 4, 3, nn.TransformerOptions{}) },
		"He: the shape is [3]":                     func() { nn.He(g, tensor.Float32, 3) },
		"Flatten: x is a scalar":                   func() { nn.Flatten{}.Forward(eval, zeros()) },
		"Sequential: layer 1 is nil":               func() { nn.Sequential{nn.Dropout{}, nil}.Forward(eval, zeros()) },
		"Func: the function is nil":                func() { nn.Func(nil).Forward(eval, zeros()) },
		"use a larger batch":                       func() { nn.NewBatchNorm(2).Forward(training(1), zeros(1, 2)) },
		"want [batch 2 ...]":                       func() { nn.NewBatchNorm(2).Forward(eval, zeros(4, 1)) },
		"GRU: an input is [4 2]":                   func() { gru.Forward(eval, zeros(4, 2)) },
		"want the state to be [1 2 3], not [2 3]":  func() { gru.Run(eval, zeros(2, 4, 2), zeros(2, 3), nil) },
		"lengths must be integers from 0 to 1":     func() { gru.Run(eval, zeros(2, 1, 2), nil, labels) },
		"make it with NewLSTM":                     func() { new(nn.LSTM).Forward(eval, zeros(1, 1, 1)) },
		"the prediction is [2 1], but the target":  func() { nn.MeanAbsoluteError(zeros(2, 1), zeros(2)) },
		"want float logits and integer labels":     func() { nn.CrossEntropy(zeros(2, 3), zeros(2)) },
		"want [... classes] and [...]":             func() { nn.CrossEntropy(zeros(3, 2), labels) },
		"the smoothing is 2":                       func() { nn.CrossEntropyWith(zeros(2, 3), labels, nn.CrossEntropyOptions{Smoothing: 2}) },
		"want weights of [3]":                      func() { nn.CrossEntropyWith(zeros(2, 3), labels, nn.CrossEntropyOptions{Weights: labels}) },
		"labels must be integers from 0 to 1":      func() { nn.Accuracy(zeros(2, 2), labels) },
	})
}
