package tape_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleValueAndGrad() {
	area := func(width, height *tensor.Tensor) *tensor.Tensor { return ops.Mul(width, height) }
	value, grads := tape.ValueAndGrad(area)(tensor.Scalar(2.0), tensor.Scalar(3.0))
	fmt.Println(value.Item(), grads[0].Item(), grads[1].Item())
	// Output: 6 3 2
}

func ExampleJVP() {
	x, direction := tensor.Vector(1.0, 2), tensor.Vector(1.0, 10)
	_, tangents := tape.JVP(ops.Square, []*tensor.Tensor{x}, []*tensor.Tensor{direction})
	fmt.Println(tensor.Values[float64](tangents[0]))
	// Output: [2 40]
}

func ExampleHessian() {
	f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Mul(ops.Sum(x), ops.Sum(ops.Square(x))) }
	h := tape.Hessian(f)(tensor.Vector(1.0, 2))
	fmt.Println(h.Shape(), tensor.Values[float64](h))
	// Output: [2 2] [10 6 6 14]
}

func TestVJP(t *testing.T) {
	f := func(in ...*tensor.Tensor) []*tensor.Tensor {
		return list(ops.Gather(in[0], in[1], 0), in[1], ops.Sum(ops.Square(in[0])))
	}
	outputs, grads := tape.VJP(f, list(tensor.Vector(1.0, 2), tensor.Vector(1), tensor.Scalar(1.0)), list(tensor.Vector(100.0), nil, nil))
	want(t, outputs[2], 5)
	want(t, grads[0], 2, 104)
	want(t, grads[2], 0)
	if grads[1] != nil {
		t.Error("an integer input has a gradient")
	}
}

// affine returns x ↦ sin(x·wᵀ), and its Jacobian for one row.
func affine(m, n int) (f, jacobian function) {
	w := tensor.NewGenerator(1).Normal(tensor.Float64, 0, 1, m, n)
	return func(x *tensor.Tensor) *tensor.Tensor { return ops.Sin(ops.Linear(x, w, nil)) },
		func(x *tensor.Tensor) *tensor.Tensor {
			return ops.Mul(ops.ExpandDims(ops.Cos(ops.Linear(x, w, nil)), -1), w)
		}
}

func TestJacobian(t *testing.T) {
	for _, sizes := range [][2]int{{2, 5}, {5, 2}, {3, 3}, {1, 1}} {
		f, exact := affine(sizes[0], sizes[1])
		rows := tensor.NewGenerator(2).Normal(tensor.Float64, 0, 1, 3, sizes[1])
		x, calls := ops.Unstack(rows, 0)[0], 0
		near(t, tape.Jacobian(func(x *tensor.Tensor) *tensor.Tensor { calls++; return f(x) })(x), exact(x))
		if calls != 1 {
			t.Errorf("the function ran %d times", calls)
		}
		near(t, tape.BatchJacobian(f)(rows), exact(rows))
		near(t, tape.Hessian(f)(x), tape.Jacobian(exact)(x))
		near(t, tape.Jacobian(tape.Hessian(f))(x), tape.Hessian(exact)(x))
		near(t, tape.Jacobian(forward(f))(x), forward(exact)(x))
		for _, derive := range modes {
			near(t, derive(tape.Jacobian(f))(x), derive(exact)(x))
			near(t, derive(tape.BatchJacobian(f))(rows), derive(exact)(rows))
		}
	}
}

func TestJacobianCorners(t *testing.T) {
	spread := func(x *tensor.Tensor) *tensor.Tensor { return ops.Mul(x, tensor.Vector(1.0, -2, 3)) }
	clipped := func(x *tensor.Tensor) *tensor.Tensor { return spread(tape.Hook(x, ops.Relu)) }
	want(t, tape.Jacobian(clipped)(tensor.Scalar(1.0)), 1, 0, 3) // a rule that is not linear cannot be transposed

	constant := func(*tensor.Tensor) *tensor.Tensor { return tensor.Vector(1.0, 2) }
	want(t, tape.Jacobian(constant)(tensor.Scalar(1.0)), 0, 0)
	if j := tape.Jacobian(constant)(tensor.Zeros(tensor.Float64, 0)); !slices.Equal(j.Shape(), []int{2, 0}) {
		t.Errorf("an empty input gives shape %v", j.Shape())
	}
	widened := func(x *tensor.Tensor) *tensor.Tensor { return spread(ops.Cast(x, tensor.Float64)) }
	if j := tape.Jacobian(widened)(tensor.Scalar[float32](1)); j.DType() != tensor.Float32 {
		t.Errorf("a float32 input gives %v", j.DType())
	}
}

func TestTransformsRefuseBadArguments(t *testing.T) {
	x, n := tensor.Vector(1.0, 2), tensor.Vector(1, 2)
	pair := func(in ...*tensor.Tensor) []*tensor.Tensor { return list(in[0], in[0]) }
	sum := func(in ...*tensor.Tensor) *tensor.Tensor { return ops.Sum(in[0]) }
	for words, f := range map[string]func(){
		"1 inputs but 0 directions":     func() { tape.JVP(sum, list(x), nil) },
		"direction 0 is int64 [2]":      func() { tape.HVP(sum, list(x), list(n)) },
		"direction 0: the tensor":       func() { tape.JVP(sum, list(x), list(new(tensor.Tensor))) },
		"give it a nil direction":       func() { tape.JVP(sum, list(n), list(n)) },
		"VJP: input 0: the tensor":      func() { tape.VJP(sum, list(nil), nil) },
		"takes 1 inputs, but there are": func() { tape.ValueAndGrad(cube)(x, x) },
		"returned 2 tensors":            func() { tape.ValueAndGrad(pair)(x) },
		"result 0: the tensor is nil":   func() { tape.Hessian(func(*tensor.Tensor) *tensor.Tensor { return nil })(x) },
		"imaginary parts apart":         func() { tape.Jacobian(cube)(tensor.Scalar(1i)) },
		"same first axis":               func() { tape.BatchJacobian(func(x *tensor.Tensor) *tensor.Tensor { return sum(x) })(x) },
	} {
		errtest.Panics(t, f, words)
	}
}

func BenchmarkTransforms(b *testing.B) {
	f := func(x *tensor.Tensor) *tensor.Tensor {
		for range 20 {
			x = ops.Tanh(ops.Add(ops.Square(x), x))
		}
		return x
	}
	x := list(tensor.Linspace(tensor.Float64, -1, 1, 1000))
	for _, c := range []struct {
		name string
		run  func()
	}{
		{"value", func() { f(x[0]) }},
		{"VJP", func() { tape.VJP(f, x, x) }},
		{"JVP", func() { tape.JVP(f, x, x) }},
		{"HVP", func() { tape.HVP(f, x, x) }},
		{"anomalies", func() { tape.VJP(f, x, x, tape.DetectAnomalies()) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.run()
			}
		})
	}
}
