package gonum_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/interop/gonum"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func rosenbrock(x *tensor.Tensor) *tensor.Tensor {
	a, b := ops.Slice(x, 0, 0, -1), ops.Slice(x, 0, 1, x.Size())
	return ops.Sum(ops.Add(ops.Mul(100, ops.Square(ops.Sub(b, ops.Square(a)))), ops.Square(ops.Sub(1, a))))
}

func ExampleProblem() {
	result, err := optimize.Minimize(gonum.Problem(rosenbrock), []float64{-1.2, 1}, nil, &optimize.LBFGS{})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%.4f\n", result.X)
	// Output: [1.0000 1.0000]
}

func ExampleDense() {
	a := gonum.FromMatrix(mat.NewDense(2, 2, []float64{1, 2, 3, 4}))
	fmt.Println(mat.Trace(gonum.Dense(ops.MatMul(a, a))))
	// Output: 29
}

func TestEveryKindOfMatrix(t *testing.T) {
	whole := mat.NewDense(3, 3, []float64{1, 2, 3, 4, 5, 6, 7, 8, 9})
	for name, m := range map[string]mat.Matrix{
		"dense":      whole,
		"strided":    whole.Slice(1, 3, 0, 2),
		"transposed": whole.Slice(0, 2, 0, 3).T(),
		"symmetric":  mat.NewSymDense(2, []float64{1, 2, -99, 3}),
		"triangular": mat.NewTriDense(2, mat.Lower, []float64{1, -99, 2, 3}),
		"diagonal":   mat.NewDiagDense(2, []float64{1, 2}),
		"column":     whole.ColView(1),
		"row":        whole.ColView(1).T(),
	} {
		if got := gonum.Dense(gonum.FromMatrix(m)); !mat.Equal(got, m) {
			t.Errorf("%s: got %v, want %v", name, mat.Formatted(got), mat.Formatted(m))
		}
	}
	if got := gonum.VecDense(gonum.FromVector(whole.ColView(1))); !slices.Equal(got.RawVector().Data, []float64{2, 5, 8}) {
		t.Errorf("a strided vector became %v", got)
	}
	z := mat.NewCDense(1, 2, []complex128{1 + 2i, 3i}).H()
	if got := gonum.CDense(gonum.FromCMatrix(z)); !mat.CEqual(got, z) {
		t.Errorf("a conjugate transpose became %v", got)
	}
	if got := gonum.SymDense(tensor.New([]int{1, 2, 4, 5}, 2, 2)); !mat.Equal(got, mat.NewDense(2, 2, []float64{1, 3, 3, 5})) {
		t.Errorf("the symmetric part is %v", mat.Formatted(got))
	}
}

func TestConversionsCopy(t *testing.T) {
	m := mat.NewDense(1, 2, []float64{1, 2})
	x := gonum.FromMatrix(m)
	m.Set(0, 0, 7)
	gonum.Dense(x).Set(0, 1, 7)
	if got := tensor.Values[float64](x); !slices.Equal(got, []float64{1, 2}) {
		t.Errorf("the tensor changed to %v", got)
	}
}

func TestEmpty(t *testing.T) {
	none := gonum.FromMatrix(new(mat.Dense))
	if !gonum.Dense(none).IsEmpty() || !gonum.SymDense(none).IsEmpty() || !gonum.CDense(none).IsEmpty() ||
		!gonum.VecDense(gonum.FromVector(new(mat.VecDense))).IsEmpty() {
		t.Error("an empty tensor gave elements")
	}
}

func TestBadTensors(t *testing.T) {
	for cause, f := range map[string]func(){
		"rank 2":    func() { gonum.Dense(tensor.Vector(1.0)) },
		"rank 1":    func() { gonum.VecDense(tensor.Scalar(1.0)) },
		"square":    func() { gonum.SymDense(tensor.Zeros(tensor.Float64, 2, 3)) },
		"imaginary": func() { gonum.VecDense(tensor.Vector(1i)) },
		"nil":       func() { gonum.CDense(nil) },
	} {
		errtest.Panics(t, f, cause)
	}
}

func TestProblemDerivatives(t *testing.T) {
	p, x := gonum.Problem(rosenbrock), []float64{2, 3}
	grad, hess := make([]float64, 2), mat.NewSymDense(2, nil)
	p.Grad(grad, x)
	p.Hess(hess, x)
	if p.Func(x) != 101 || !slices.Equal(grad, []float64{802, -200}) || !mat.Equal(hess, mat.NewSymDense(2, []float64{3602, -800, -800, 200})) {
		t.Errorf("got %v, %v and %v", p.Func(x), grad, mat.Formatted(hess))
	}
}

func methods() []optimize.Method {
	return []optimize.Method{&optimize.LBFGS{}, &optimize.BFGS{}, &optimize.Newton{}, &optimize.NelderMead{}}
}

func TestMinimize(t *testing.T) {
	for _, method := range methods() {
		vector := func(x *tensor.Tensor) *tensor.Tensor { return ops.Reshape(rosenbrock(x), 1) }
		result, err := optimize.Minimize(gonum.Problem(vector), []float64{-1.2, 1, 0}, &optimize.Settings{GradientThreshold: 1e-8}, method)
		if err != nil || !floats.EqualApprox(result.X, []float64{1, 1, 1}, 1e-4) {
			t.Errorf("%T: got %+v, %v", method, result, err)
		}
	}
}

func TestAnErrorGivesTheFunctionsLine(t *testing.T) {
	third := func(x *tensor.Tensor) *tensor.Tensor { return ops.Slice(x, 0, 2, 3) }
	if _, err := optimize.Minimize(gonum.Problem(third), []float64{1}, nil, nil); !strings.Contains(fmt.Sprint(err), "gonum_test.go:") {
		t.Errorf("got %v", err)
	}
}

func TestMinimizeReturnsTheFunctionsError(t *testing.T) {
	for _, method := range methods() {
		for _, good := range []int{0, 5} {
			calls := 0
			f := func(x *tensor.Tensor) *tensor.Tensor {
				if calls++; calls > good {
					return x
				}
				return rosenbrock(x)
			}
			_, err := optimize.Minimize(gonum.Problem(f), []float64{-1.2, 1}, nil, method)
			if _, ok := errors.AsType[*tensor.Error](err); !ok || !strings.Contains(err.Error(), "one float element") {
				t.Errorf("%T, after %d good calls: got %v", method, good, err)
			}
		}
	}
}
