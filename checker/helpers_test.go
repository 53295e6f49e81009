package checker_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// A transcript is a checker.TB that keeps what it is told.
type transcript struct {
	helper bool
	text   string
}

func (t *transcript) Helper()                           { t.helper = true }
func (t *transcript) Errorf(format string, args ...any) { t.text += fmt.Sprintf(format, args...) }

func TestAssertions(t *testing.T) {
	x, inf := tensor.Vector(0.0, 1), math.Inf(1)
	near := func(got, want T) func(checker.TB) {
		return func(t checker.TB) { checker.AssertClose(t, got, want, 1e-3) }
	}
	for _, c := range []struct {
		want   string
		assert func(checker.TB)
	}{
		{"", func(t checker.TB) { checker.Assert(t, ops.Sin, []T{x}) }},
		{"sign flipped", func(t checker.TB) { checker.Assert(t, spoilt(ops.Neg), []T{x}) }},
		{"corner", func(t checker.TB) { checker.Assert(t, ops.Abs, []T{x}) }},
		{"takes 1 inputs", func(t checker.TB) { checker.Assert(t, ops.Abs, []T{x, x}) }},
		{"", near(tensor.Vector(1e-4, 1000.5, inf, math.NaN()), tensor.Vector(0, 1000, inf, math.NaN()))},
		{"at [1 0] got 3, want 3.5 (1 of 2", near(tensor.New([]float32{1, 3}, 2, 1), tensor.New([]float32{1, 3.5}, 2, 1))},
		{"got 1, want +Inf", near(tensor.Scalar(1.0), tensor.Scalar(inf))},
		{"got 100000, want 100001", near(tensor.Scalar(100000), tensor.Scalar(100001))},
		{"want (1+2i)", near(tensor.Scalar(1+1i), tensor.Scalar(1+2i))},
		{"got float64 [2], want float64 []", near(x, tensor.Scalar(1.0))},
		{"got: the tensor is nil", near(nil, x)},
	} {
		var got transcript
		if c.assert(&got); !got.helper || !strings.Contains(got.text, c.want) || c.want == "" && got.text != "" {
			t.Errorf("got %+v, want a helper that says %q", got, c.want)
		}
	}
}

func TestClose(t *testing.T) {
	a, b := []T{tensor.Vector(1.0, 2), nil}, []T{tensor.Vector(1.0, 2.001), nil}
	if !cmp.Equal(a, b, checker.Close(1e-3)) || cmp.Diff(a, b, checker.Close(1e-4)) == "" || cmp.Equal(a[0], a[1], checker.Close(1)) {
		t.Error("the tolerance is not kept to")
	}
}

func TestGradient(t *testing.T) {
	f := func(x, picks, z T) T { return ops.Add(ops.Sum(ops.Log(ops.Gather(x, picks, 0))), ops.Abs(z)) }
	got, err := checker.Gradient(f, []T{tensor.Vector(1e-9, 5, 4), tensor.Vector(0, 2, 2), tensor.Scalar(3 + 4i)})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(got, []T{tensor.Vector(1e9, 0, 0.5), nil, tensor.Scalar(0.6 + 0.8i)}, checker.Close(1e-9)); diff != "" {
		t.Error(diff)
	}
}

func TestJacobian(t *testing.T) {
	for name, c := range map[string]struct {
		f       unary
		x, want T
	}{
		"triangle": {func(x T) T { return ops.CumSum(ops.Square(x), 0) }, tensor.Vector[float32](1, 2), tensor.New([]float32{2, 0, 2, 4}, 2, 2)},
		"fast":     {chain(times(1e5), ops.Sin), tensor.Scalar(1.0), tensor.Scalar(1e5 * math.Cos(1e5))},
		"corner":   {ops.Relu, tensor.Scalar(0.0), tensor.Scalar(0.5)},
		"outside":  {ops.Log, tensor.Scalar(-1.0), tensor.Scalar(math.NaN())},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := checker.Jacobian(c.f, c.x)
			if err != nil {
				t.Fatal(err)
			}
			checker.AssertClose(t, got, c.want, 1e-7)
		})
	}
	if _, err := checker.Jacobian(ops.Exp, tensor.Scalar(1i)); err == nil {
		t.Error("a complex function has a Jacobian")
	}
}

func rosenbrock(x []float64) (sum float64) {
	for i := range len(x) - 1 {
		sum += 100*math.Pow(x[i+1]-x[i]*x[i], 2) + math.Pow(1-x[i], 2)
	}
	return sum
}

func rosenbrockGradient(grad, x []float64) {
	for i := range len(x) - 1 {
		grad[i] += -400*x[i]*(x[i+1]-x[i]*x[i]) - 2*(1-x[i])
		grad[i+1] += 200 * (x[i+1] - x[i]*x[i])
	}
}

func TestCheckSlice(t *testing.T) {
	for _, x := range [][]float64{{-1.2, 1, 0}, {1, 1, 1}, tensor.Values[float64](normal(tensor.Float64, 2000))} {
		if r, err := checker.CheckSlice(rosenbrock, rosenbrockGradient, x); err != nil || r.Verdict != checker.Pass {
			t.Errorf("got %v, %v; want a pass", r, err)
		}
		r, err := checker.CheckSlice(rosenbrock, func(grad, x []float64) {
			rosenbrockGradient(grad, x)
			grad[1] += 0.01
		}, x)
		if err != nil || r.Verdict != checker.Fail || len(r.Elements) != 1 || r.Elements[0].Index[0] != 1 {
			t.Errorf("got %v, %v; want a failure at 1", r, err)
		}
	}
}
