package ops_test

import (
	"fmt"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleTranspose() {
	images := tensor.Zeros(tensor.Float32, 8, 28, 32, 3)
	fmt.Println(ops.Transpose(images, 0, 3, 1, 2).Shape(), ops.Transpose(images).Shape())
	// Output: [8 3 28 32] [3 32 28 8]
}

func ExampleStack() {
	rows := []*tensor.Tensor{tensor.Vector(1, 2), tensor.Vector(3, 4)}
	pairs := ops.Stack(rows, -1)
	fmt.Println(pairs.Shape(), tensor.Values[int](pairs), tensor.Values[int](ops.Concat(rows, 0)))
	// Output: [2 2] [1 3 2 4] [1 2 3 4]
}

func ExamplePad() {
	fmt.Println(tensor.Values[int](ops.Pad(tensor.Vector(1, 2, 3), []int{2}, []int{-1}, 9)))
	// Output: [9 9 1 2]
}

func ExampleScatterAdd() {
	bins := tensor.Vector(0, 2, 2, 3, 2)
	fmt.Println(tensor.Values[int](ops.ScatterAdd(tensor.Zeros(tensor.Int64, 4), bins, ops.OnesLike(bins), 0)))
	// Output: [1 0 3 1]
}

func ExampleTopK() {
	values, indices := ops.TopK(tensor.Vector(0.1, 0.6, 0.05, 0.25), 2, -1)
	fmt.Println(tensor.Values[float64](values), tensor.Values[int](indices))
	// Output: [0.6 0.25] [1 3]
}

func ExampleVarianceWith() {
	x := tensor.Vector(1.0, 3)
	fmt.Println(ops.Variance(x).Item(), ops.VarianceWith(x, ops.VarianceOptions{Correction: 1}).Item())
	// Output: 1 2
}

func ExampleEinsum() {
	x, a := tensor.Vector(1.0, 2), tensor.New([]float64{1, 2, 3, 4}, 2, 2)
	fmt.Println(ops.Einsum("i,ij,j->", x, a, x).Item(), ops.Einsum("ii", a).Item())
	// Output: 27 5
}

func ExampleSolve() {
	a := tensor.New([]float64{2, 1, 1, 3}, 2, 2)
	fmt.Printf("%.1f\n", tensor.Values[float64](ops.Solve(a, tensor.Vector(4.0, 7))))
	// Output: [1.0 2.0]
}

func ExampleDet() {
	singular := tensor.New([]float64{1, 2, 2, 4}, 2, 2)
	fmt.Printf("%v %.1f\n", ops.Det(singular).Item(), tensor.Values[float64](tape.Grad(ops.Det)(singular)))
	// Output: 0 [4.0 -2.0 -2.0 1.0]
}
