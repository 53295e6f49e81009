package checker_test

import (
	"fmt"
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/custom"
	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleCheck() {
	cube := custom.New("Cube",
		func(_ attr.List, x ...*tensor.Tensor) []*tensor.Tensor { return []*tensor.Tensor{ops.Pow(x[0], 3)} },
		func(c *gradients.Context) []*tensor.Tensor { // the factor 3 is missing
			return []*tensor.Tensor{ops.Mul(c.Upstream(0), ops.Square(c.Input(0)))}
		})
	f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Tanh(cube.Apply(ops.Sin(x))) }

	r, err := checker.Check(f, []*tensor.Tensor{tensor.Vector[float32](0.5, -1, 2)})
	if err != nil {
		panic(err)
	}
	fmt.Printf("%v: %s is off by %v, %.3f\n", r.Verdict, r.Culprits[0].Op, r.Pattern, r.Factor)
	// Output: fail: Cube is off by a constant factor, 0.333
}

func ExampleCheckModel() {
	weight := tensor.NewVariable(tensor.New([]float32{0.1, -0.2, 0.3, 0.4}, 2, 2))
	loss := func(r tensor.Reader, batch ...*tensor.Tensor) *tensor.Tensor {
		return ops.Mean(ops.SparseSoftmaxCrossEntropy(ops.Linear(batch[0], r.Read(weight), nil), batch[1]))
	}
	r, err := checker.CheckModel(loss, []*tensor.Tensor{tensor.New([]float32{1, 2}, 1, 2), tensor.Vector(1)})
	fmt.Println(r.Verdict, r.Precision, err)
	// Output: pass float64 <nil>
}

func ExampleCheckSlice() {
	f := func(x []float64) float64 { return x[0] * math.Exp(x[1]) }
	gradient := func(grad, x []float64) { grad[0], grad[1] = math.Exp(x[1]), f(x) }
	r, err := checker.CheckSlice(f, gradient, []float64{2, -1})
	fmt.Println(r.Verdict, err)
	// Output: pass <nil>
}

func ExampleJacobian() {
	j, err := checker.Jacobian(ops.Square, tensor.Vector(1.0, 3))
	fmt.Printf("%v %.6f %v\n", j.Shape(), tensor.Values[float64](j), err)
	// Output: [2 2] [2.000000 0.000000 0.000000 6.000000] <nil>
}
