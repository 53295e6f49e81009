package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// expectShare fails if a count is more than four standard deviations from what n trials of probability p give.
func expectShare(t *testing.T, what string, hits *tensor.Tensor, p float64) {
	t.Helper()
	got, n := ops.Sum(hits).Item(), float64(hits.Size())
	if math.Abs(got-n*p) > 4*math.Sqrt(n*p*(1-p)) {
		t.Errorf("%s: %v of %v; want about %v", what, got, n, n*p)
	}
}

func TestSamplersFollowTheirDistributions(t *testing.T) {
	const n = 40000
	gen, erf := tensor.NewGenerator(1), func(x float64) float64 { return math.Erf(x / math.Sqrt2) }
	for _, x := range []float64{-2.5, -1, 0, 0.3, 0.9, 2} {
		below := func(draws *tensor.Tensor) *tensor.Tensor { return ops.Less(draws, x) }
		expectShare(t, "uniform", below(ops.RandomUniform(gen.Key(), tensor.Float32, n)), min(max(x, 0), 1))
		expectShare(t, "normal", below(ops.RandomNormal(gen.Key(), tensor.Float64, n)), (1+erf(x))/2)
		expectShare(t, "truncated", below(ops.RandomTruncatedNormal(gen.Key(), tensor.Float32, n)), max(1+erf(x)/erf(2), 0)/2)
	}
	expectShare(t, "bfloat16 below 1", ops.Less(ops.RandomUniform(gen.Key(), tensor.BFloat16, n), 1), 1)
	logits := ops.BroadcastTo(ops.Add(ops.Log(tensor.Vector(0, 0.25, 0, 0.75, 0)), 1000), n, 5)
	for class, p := range []float64{0, 0.25, 0, 0.75, 0} {
		expectShare(t, "categorical", ops.Equal(ops.RandomCategorical(logits, gen.Key()), class), p)
		expectShare(t, "Bernoulli", ops.RandomBernoulli(tensor.Full(tensor.Float16, p, n), gen.Key()), p)
	}
}

func TestPermutationsAreEquallyLikely(t *testing.T) {
	gen := tensor.NewGenerator(2)
	codes := make([]int, 6000)
	for i := range codes {
		p := tensor.Values[int](ops.RandomPermutation(gen.Key(), 3))
		codes[i] = 100*p[0] + 10*p[1] + p[2]
	}
	for _, code := range []int{12, 21, 102, 120, 201, 210} {
		expectShare(t, fmt.Sprint(code), ops.Equal(tensor.Vector(codes...), code), 1.0/6)
	}
}

func TestDropout(t *testing.T) {
	const n = 100003
	gen, ones := tensor.NewGenerator(3), tensor.Ones(tensor.Float32, n)
	for _, rate := range []float64{0, 0.1, 0.5, 1} {
		key := gen.Key()
		f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Dropout(x, key, rate) }
		y := f(ones)
		dropped := ops.Equal(y, 0)
		expectShare(t, "dropped", dropped, rate)
		expectShare(t, "scaled", ops.Or(dropped, ops.Equal(y, 1/(1-rate))), 1)
		expectShare(t, "neighbours", ops.And(ops.StridedSlice(dropped, 0, 0, n-1, 2), ops.StridedSlice(dropped, 0, 1, n, 2)), rate*rate)
		if !slices.Equal(tensor.Values[float32](tape.Grad(f)(ones)), tensor.Values[float32](y)) {
			t.Errorf("at rate %v, the gradient has another mask", rate)
		}
	}
}

func TestDropoutDoesNotRoundItsRate(t *testing.T) {
	const rate = 0x1p-17
	y := ops.Dropout(tensor.Ones(tensor.Float32, 1<<22), tensor.NewGenerator(4).Key(), rate)
	expectShare(t, "dropped", ops.Equal(y, 0), rate)
}

func ExampleRandomCategorical() {
	never := math.Inf(-1)
	logits := tensor.New([]float64{never, 0, never, never, never, 5}, 2, 3)
	fmt.Println(ops.RandomCategorical(logits, tensor.NewGenerator(1).Key()))
	// Output: [1 2]
}
