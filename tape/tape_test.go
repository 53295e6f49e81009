package tape_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func Example() {
	tp := tape.New()
	x := tp.Watch(tensor.Vector(1.0, 2, 3))
	y := ops.Sum(ops.Relu(ops.Sub(ops.Mul(x, x), 2)))
	grads, err := tp.Gradient(y, x)
	fmt.Println(tensor.Values[float64](grads[0]), err)
	// Output: [0 4 6] <nil>
}

func want(t *testing.T, got *tensor.Tensor, values ...float64) {
	t.Helper()
	have := tensor.Values[float64](got)
	if len(have) != len(values) {
		t.Fatalf("got %v, want %v", have, values)
	}
	for i, v := range values {
		if !(math.Abs(have[i]-v) <= 1e-12*max(1, math.Abs(v))) {
			t.Fatalf("got %v, want %v", have, values)
		}
	}
}

func TestSecondDerivative(t *testing.T) {
	want(t, tape.Grad(tape.Grad(cube))(tensor.Vector(1.0, 2, 3)), 6, 12, 18)
}

func TestOverlappingSlices(t *testing.T) {
	f := func(x *tensor.Tensor) *tensor.Tensor {
		return ops.Mul(ops.Slice(x, 0, 1, 4), ops.Square(ops.Slice(x, 0, 0, -1)))
	}
	x := tensor.Vector(1.0, 2, 3, 4)
	want(t, tape.Grad(f)(x), 4, 13, 28, 9)
	want(t, tape.Grad(tape.Grad(f))(x), 6, 12, 18, 6)
}

func TestGradientInScope(t *testing.T) {
	var pool tensor.Pool
	w := tensor.NewVariable(tensor.New([]float64{1, 2, 3, 4}, 2, 2))
	for range 3 {
		scope := pool.Begin()
		tp := tape.New(tape.Within(scope))
		h := ops.Linear(tensor.New([]float64{1, 0, 1, 1}, 2, 2), tp.Read(w), nil)
		grads, err := tp.Gradient(ops.Mean(ops.Add(ops.Mul(h, h), h)), tp.Read(w))
		if err != nil {
			t.Fatal(err)
		}
		want(t, grads[0], 2.5, 1.75, 5.5, 3.75)
		scope.End()
		if tensor.Try(func() { ops.Neg(grads[0]) }) == nil {
			t.Fatal("a tensor outlived its scope")
		}
	}
}

func BenchmarkScalarOps(b *testing.B) {
	dt := tensor.Scalar(0.01)
	swing := tape.Grad(func(angle *tensor.Tensor) *tensor.Tensor {
		speed := tensor.Scalar(0.0)
		for range 1000 {
			speed = ops.Sub(speed, ops.Mul(dt, ops.Sin(angle)))
			angle = ops.Add(angle, ops.Mul(dt, speed))
		}
		return angle
	})
	b.ReportAllocs()
	for b.Loop() {
		swing(tensor.Scalar(1.0))
	}
}
