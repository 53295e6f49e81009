package tensor_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradtape/gradtape/tensor"
)

func expectValues[E tensor.Element](t *testing.T, x *tensor.Tensor, want ...E) {
	t.Helper()
	if got := tensor.Values[E](x); !slices.Equal(got, want) {
		t.Errorf("%v: got %v; want %v", x.DType(), got, want)
	}
}

func TestCreation(t *testing.T) {
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		expectValues[complex128](t, tensor.Eye(dtype, 2), 1, 0, 0, 1)
		expectValues[complex64](t, tensor.Ones(dtype, 3), 1, 1, 1)
		if parsed, err := tensor.ParseDType(dtype.String()); parsed != dtype {
			t.Errorf("%v parses as %v, %v", dtype, parsed, err)
		}
	}
	expectValues(t, tensor.Range(tensor.Int32, 5, 0, -2), 5, 3, 1)
	expectValues(t, tensor.Linspace(tensor.Float64, 0, 1, 3), 0, 0.5, 1)
	expectValues[int32](t, tensor.Vector(-1.9, math.NaN(), 1e30), -1, 0, math.MaxInt32)
	expectValues[uint8](t, tensor.Vector(-1, 257), 255, 1)

	data := []float32{1, 2, 3, 4, 5, 6}
	x := tensor.New(data, 2, 3)
	data[5], x.Shape()[1] = 0, 0
	if x.At(1, 2) != 6 || x.Dim(-1) != 3 {
		t.Errorf("the tensor changed with its caller's slices: %+v", x)
	}
}

func TestMisuse(t *testing.T) {
	x, gen := tensor.Vector(1.0, 2), tensor.NewGenerator(1)
	for want, f := range map[string]func(){
		"New: no shape means a scalar":                      func() { tensor.New([]int{1, 2}) },
		"New: shape [3] has 3 elements, but the data has 1": func() { tensor.New([]int{1}, 3) },
		"Zeros: shape [-1] has a negative size":             func() { tensor.Zeros(tensor.Bool, -1) },
		"Ones: shape [1048576 1048576] overflows":           func() { tensor.Ones(tensor.Bool, 1<<20, 1<<20) },
		"Zeros: a shape of 65 axes":                         func() { tensor.Zeros(tensor.Bool, make([]int, 65)...) },
		"Zeros: DType(0) is not a dtype":                    func() { tensor.Zeros(0) },
		"Full: uint8 cannot hold 256":                       func() { tensor.Full(tensor.Uint8, 256) },
		"Range: from 0 to 1 in steps of 0":                  func() { tensor.Range(tensor.Float32, 0, 1, 0) },
		"Shape: the tensor is nil":                          func() { (*tensor.Tensor)(nil).Shape() },
		"Size: the tensor is a zero Tensor":                 func() { new(tensor.Tensor).Size() },
		"Item: want one element":                            func() { x.Item() },
		"Item: reading complex128 as float64":               func() { tensor.Scalar(1i).Item() },
		"At: index [2] is out of range":                     func() { x.At(2) },
		"At: index [] does not have":                        func() { x.At() },
		"Dim: axis 1 is out of range":                       func() { x.Dim(1) },
		"Value: the variable is nil":                        func() { new(tensor.Variable).Value() },
		"Assign: the variable is float64 [2]":               func() { tensor.NewVariable(x).Assign(tensor.Vector(1, 2)) },
		"Variable.Add: bools":                               func() { tensor.NewVariable(tensor.Scalar(true)).Add(tensor.Scalar(true)) },
		"Key: the generator is nil":                         func() { (*tensor.Generator)(nil).Key() },
		"Uniform: [1, 0) is not":                            func() { gen.Uniform(tensor.Float32, 1, 0) },
		"Normal: want a float dtype":                        func() { gen.Normal(tensor.Int32, 0, 1) },
	} {
		if err := tensor.Try(f); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v; want %s...", err, want)
		}
	}
}

func TestVariableAddsAtomicallyAndCopiesOnWrite(t *testing.T) {
	for dtype := tensor.Uint8; dtype <= tensor.Complex128; dtype++ {
		one := tensor.Ones(dtype, 3)
		v := tensor.NewVariable(one)
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { v.Add(one) })
		}
		wg.Wait()
		scope := new(tensor.Pool).Begin()
		lent := scope.Read(v)
		v.Add(one)
		seen := v.Value()
		v.Add(one)
		for want, x := range map[complex128]*tensor.Tensor{1: one, 51: lent, 52: seen, 53: v.Value()} {
			expectValues(t, x, want, want, want)
		}
	}
}

func TestGeneratorResumes(t *testing.T) {
	gen, restored := tensor.NewGenerator(7), tensor.NewGenerator(0)
	first := gen.Key()
	state, _ := gen.MarshalBinary()
	if restored.UnmarshalBinary(state[1:]) == nil || restored.UnmarshalBinary(state) != nil {
		t.Fatal("want a short state refused, and a whole one taken")
	}
	expectValues(t, restored.Normal(tensor.Float64, 0, 1, 5), tensor.Values[float64](gen.Normal(tensor.Float64, 0, 1, 5))...)
	expectValues(t, tensor.NewGenerator(7).Key(), tensor.Values[int64](first)...)
	draws := tensor.Values[float64](gen.Uniform(tensor.BFloat16, 2, 3, 5000))
	if low, high := slices.Min(draws), slices.Max(draws); low != 2 || high != 3-0x1p-6 {
		t.Errorf("draws from [2, 3) span %v to %v", low, high)
	}
}

func ExampleNew() {
	x := tensor.New([]float32{1, 2.5, 3, 40, 5, 6}, 2, 3)
	fmt.Printf("%+v\n%.1f\n", x, x)
	// Output:
	// float32[2 3]
	// [[ 1    2.5  3  ]
	//  [40    5    6  ]]
	// [[ 1.0  2.5  3.0]
	//  [40.0  5.0  6.0]]
}

func ExampleScope() {
	var pool tensor.Pool
	scope := pool.Begin()
	x := scope.Enter(tensor.Vector(1.0, 2))
	kept := scope.Keep(x)
	scope.End()
	fmt.Println(kept)
	fmt.Println(tensor.Try(func() { x.At(0) }))
	// Output:
	// [1 2]
	// At: the tensor belongs to a reuse scope (such as a training step) that has ended; call Keep on a tensor that must outlive its scope
}
