package ops_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/gradtape/gradtape/internal/reference"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

var everyDType = []tensor.DType{
	tensor.Bool, tensor.Uint8, tensor.Int32, tensor.Int64, tensor.Float16, tensor.BFloat16,
	tensor.Float32, tensor.Float64, tensor.Complex64, tensor.Complex128,
}

// tabulate returns the float64 tensor whose element at each index is f of that index.
func tabulate(shape []int, f func(at []int) float64) *tensor.Tensor {
	data, at := tensor.Values[float64](tensor.Zeros(tensor.Float64, shape...)), make([]int, len(shape))
	for i := range data {
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			at[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		data[i] = f(at)
	}
	return tensor.New(data, shape...)
}

// smallIntegers returns float64 numbers from 0 to limit-1, which every numeric dtype holds exactly.
func smallIntegers(limit int, shape ...int) *tensor.Tensor {
	r := rand.New(rand.NewPCG(uint64(limit), 1))
	return tabulate(shape, func([]int) float64 { return float64(r.IntN(limit)) })
}

func gaussian(seed uint64, shape ...int) *tensor.Tensor {
	return tensor.NewGenerator(seed).Normal(tensor.Float64, 0, 1, shape...)
}

// replaced returns a copy of a shape or an index with one entry changed.
func replaced(list []int, axis, value int) []int {
	list = slices.Clone(list)
	list[axis] = value
	return list
}

func expectTensor(t *testing.T, what string, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	if err := reference.Compare([]*tensor.Tensor{got}, []*tensor.Tensor{want}, tolerance); err != nil {
		t.Errorf("%s: %v", what, err)
	}
}

// A move is an op that only moves elements, with the shape of its result and the element that belongs at an index.
type move struct {
	name  string
	op    func(x *tensor.Tensor) *tensor.Tensor
	shape []int
	want  func(at []int) float64
}

func movesAlong(x *tensor.Tensor, axis int) []move {
	shape, n := x.Shape(), x.Dim(axis)
	from := func(position func(i int) int) func([]int) float64 {
		return func(at []int) float64 {
			i := at[axis]
			defer func() { at[axis] = i }()
			if at[axis] = position(i); at[axis] < 0 || at[axis] >= n {
				return 1
			}
			return x.At(at...)
		}
	}
	ones, none := slices.Repeat([]int{1}, len(shape)), make([]int, len(shape))
	rows, each := smallIntegers(max(n, 1), 2*n), smallIntegers(max(n, 1), shape...)
	return []move{
		{"Flip", func(x *tensor.Tensor) *tensor.Tensor { return ops.Flip(x, axis) }, shape, from(func(i int) int { return n - 1 - i })},
		{"Roll", func(x *tensor.Tensor) *tensor.Tensor { return ops.Roll(x, -7, axis) }, shape, from(func(i int) int { return (i + 7) % n })},
		{"Tile", func(x *tensor.Tensor) *tensor.Tensor { return ops.Tile(x, replaced(ones, axis, 2)...) },
			replaced(shape, axis, 2*n), from(func(i int) int { return i % n })},
		{"Concat", func(x *tensor.Tensor) *tensor.Tensor { return ops.Concat(ops.Split(x, axis, n/2, 0, n-n/2), axis) },
			shape, from(func(i int) int { return i })},
		{"Pad", func(x *tensor.Tensor) *tensor.Tensor {
			return ops.Pad(x, replaced(none, axis, 2), replaced(none, axis, -n/2), 1)
		}, replaced(shape, axis, n+2-n/2), from(func(i int) int { return i - 2 })},
		{"StridedSlice", func(x *tensor.Tensor) *tensor.Tensor { return ops.StridedSlice(x, axis, 0, n, 2) },
			replaced(shape, axis, (n+1)/2), from(func(i int) int { return 2 * i })},
		{"SetStridedSlice", func(x *tensor.Tensor) *tensor.Tensor {
			return ops.SetStridedSlice(x, ops.ScalarLike(x, 1), axis, 0, n, 2)
		},
			shape, from(func(i int) int { return []int{-1, i}[i%2] })},
		{"Gather", func(x *tensor.Tensor) *tensor.Tensor { return ops.Gather(x, ops.Cast(rows, tensor.Int32), axis) },
			replaced(shape, axis, 2*n), from(func(i int) int { return int(rows.At(i)) })},
		{"TakeAlongAxis", func(x *tensor.Tensor) *tensor.Tensor { return ops.TakeAlongAxis(x, ops.Cast(each, tensor.Int64), axis) },
			shape, func(at []int) float64 { return from(func(int) int { return int(each.At(at...)) })(at) }},
	}
}

func checkMove(t *testing.T, x *tensor.Tensor, m move, dtypes ...tensor.DType) {
	t.Helper()
	want := tabulate(m.shape, m.want)
	for _, dtype := range dtypes {
		expectTensor(t, fmt.Sprint(m.name, x.Shape(), dtype), m.op(ops.Cast(x, dtype)), ops.Cast(want, dtype), 0)
	}
}

func TestMovesMatchPlainLoops(t *testing.T) {
	for _, shape := range [][]int{{1}, {37}, {3, 0, 2}, {2, 1, 6, 3}} {
		x := smallIntegers(100, shape...)
		for axis := range shape {
			for _, m := range movesAlong(x, axis) {
				checkMove(t, x, m, everyDType...)
			}
		}
	}
}

func TestMovesOnSeveralThreads(t *testing.T) {
	if testing.Short() {
		t.Skip("the tensors must be large")
	}
	x := smallIntegers(100, 3, 211, 107)
	for _, m := range movesAlong(x, 1) {
		checkMove(t, x, m, tensor.Float32)
	}
	checkMove(t, x, transposition(x, 0, 2, 1), tensor.Float32)
	checkMove(t, x, transposition(x, 2, 1, 0), tensor.Float64)
}

func transposition(x *tensor.Tensor, order ...int) move {
	shape, from := make([]int, len(order)), make([]int, len(order))
	for i, axis := range order {
		shape[i] = x.Dim(axis)
	}
	return move{fmt.Sprint("Transpose", order), func(x *tensor.Tensor) *tensor.Tensor { return ops.Transpose(x, order...) }, shape,
		func(at []int) float64 {
			for i, axis := range order {
				from[axis] = at[i]
			}
			return x.At(from...)
		}}
}

func TestTransposeInEveryOrder(t *testing.T) {
	for _, x := range []*tensor.Tensor{smallIntegers(100, 2, 9, 1, 10), smallIntegers(100, 3, 2, 5, 2), smallIntegers(100, 2, 0, 3, 1)} {
		for _, order := range combin.Permutations(4, 4) {
			checkMove(t, x, transposition(x, order...), tensor.Uint8, tensor.Float16, tensor.Int32, tensor.Int64, tensor.Complex128)
		}
		expectTensor(t, "no order", ops.Transpose(x), ops.Transpose(x, -1, -2, -3, -4), 0)
	}
}

func TestBroadcastTo(t *testing.T) {
	x := smallIntegers(100, 3, 1)
	for _, shape := range [][]int{{3, 1}, {3, 2}, {2, 3, 50}, {0, 3, 4}} {
		checkMove(t, x, move{"BroadcastTo", func(x *tensor.Tensor) *tensor.Tensor { return ops.BroadcastTo(x, shape...) }, shape,
			func(at []int) float64 { return x.At(at[len(at)-2], 0) }}, everyDType...)
	}
}

func TestTriangles(t *testing.T) {
	x := smallIntegers(100, 2, 3, 4)
	where := func(keep func(above int) bool) func([]int) float64 {
		return func(at []int) float64 {
			if keep(at[2] - at[1]) {
				return x.At(at...)
			}
			return 0
		}
	}
	for _, offset := range []int{math.MinInt, -3, -1, 0, 2, 4, math.MaxInt} {
		checkMove(t, x, move{"Tril", func(x *tensor.Tensor) *tensor.Tensor { return ops.Tril(x, offset) }, x.Shape(),
			where(func(above int) bool { return above <= offset })}, everyDType...)
		checkMove(t, x, move{"Triu", func(x *tensor.Tensor) *tensor.Tensor { return ops.Triu(x, offset) }, x.Shape(),
			where(func(above int) bool { return above >= offset })}, everyDType...)
	}
	checkMove(t, x, move{"Diagonal", func(x *tensor.Tensor) *tensor.Tensor { return ops.DiagEmbed(ops.Diagonal(x)) }, []int{2, 3, 3},
		where(func(above int) bool { return above == 0 })}, everyDType...)
}

func TestScatterAddInEveryDType(t *testing.T) {
	x, updates := tensor.New([]int{1, 2, 3, 4}, 2, 2), tensor.New([]int{10, 20, 30, 40, 50, 60}, 3, 2)
	for _, dtype := range everyDType[1:] {
		got := ops.ScatterAdd(ops.Cast(x, dtype), tensor.Vector(1, 0, 1), ops.Cast(updates, dtype), 0)
		expectTensor(t, dtype.String(), got, ops.Cast(tensor.New([]int{31, 42, 63, 84}, 2, 2), dtype), 0)
	}
	for _, row := range []*tensor.Tensor{tensor.Vector(5, 6), tensor.New([]int{5, 6}, 1, 2)} {
		expectTensor(t, "a scalar index", ops.ScatterAdd(x, tensor.Scalar(1), row, 0), tensor.New([]int{1, 2, 8, 10}, 2, 2), 0)
	}
}

// A refusal is a call that must panic in the name of an op, with a message that has the cause.
type refusal struct {
	op, cause string
	call      func()
}

func expectRefusals(t *testing.T, refusals []refusal) {
	t.Helper()
	for _, r := range refusals {
		err, ok := errors.AsType[*tensor.Error](tensor.Try(r.call))
		if !ok || err.Op != r.op || !strings.Contains(err.Error(), r.cause) {
			t.Errorf("got the error %v, want one from %s with %q", err, r.op, r.cause)
		}
	}
}

func TestShapeOpsRefuse(t *testing.T) {
	x, v, i := gaussian(1, 2, 3), gaussian(1, 3), tensor.Vector(0, 2)
	expectRefusals(t, []refusal{
		{"Transpose", "does not name each axis", func() { ops.Transpose(x, 0) }},
		{"Transpose", "named twice", func() { ops.Transpose(x, 1, -1) }},
		{"Flip", "axis 2", func() { ops.Flip(x, 2) }},
		{"Roll", "axis -3", func() { ops.Roll(x, 1, -3) }},
		{"Squeeze", "does not have size 1", func() { ops.Squeeze(x, 0) }},
		{"ExpandDims", "a new axis at 3", func() { ops.ExpandDims(x, 3) }},
		{"ExpandDims", "limit", func() { ops.ExpandDims(gaussian(1, slices.Repeat([]int{1}, 64)...), 0) }},
		{"BroadcastTo", "[2 3] does not broadcast", func() { ops.BroadcastTo(x, 3) }},
		{"Tile", "fewer entries", func() { ops.Tile(x, 2) }},
		{"Tile", "negative", func() { ops.Tile(x, 1, -1) }},
		{"Tile", "overflow", func() { ops.Tile(x, math.MaxInt, 1) }},
		{"Tile", "overflow", func() { ops.Tile(x, 1<<20, 1<<20) }},
		{"Concat", "no tensors", func() { ops.Concat(nil, 0) }},
		{"Concat", "input 1 is [3]", func() { ops.Concat([]*tensor.Tensor{x, v}, 0) }},
		{"Concat", "dtypes differ", func() { ops.Concat([]*tensor.Tensor{v, i}, 0) }},
		{"Stack", "shapes differ", func() { ops.Stack([]*tensor.Tensor{x, v}, 0) }},
		{"Stack", "input 1", func() { ops.Stack([]*tensor.Tensor{x, nil}, 0) }},
		{"Split", "sizes [1 1]", func() { ops.Split(x, 1, 1, 1) }},
		{"Split", "sizes [4 -1]", func() { ops.Split(x, 1, 4, -1) }},
		{"Unstack", "axis 0", func() { ops.Unstack(tensor.Scalar(1.0), 0) }},
		{"Pad", "one length", func() { ops.Pad(x, []int{1}, nil, 0) }},
		{"Pad", "taken away", func() { ops.Pad(v, []int{-2}, []int{-2}, 0) }},
		{"Pad", "overflows", func() { ops.Pad(v, []int{math.MaxInt}, []int{math.MaxInt}, 0) }},
		{"Pad", "cannot hold", func() { ops.Pad(i, []int{1}, []int{1}, 0.5) }},
		{"Tril", "not a matrix", func() { ops.Tril(v, 0) }},
		{"Trace", "not a matrix", func() { ops.Trace(v) }},
		{"DiagEmbed", "scalar", func() { ops.DiagEmbed(tensor.Scalar(1.0)) }},
		{"Slice", "step 0", func() { ops.StridedSlice(v, 0, 0, 1, 0) }},
		{"SetSlice", "[3] does not broadcast", func() { ops.SetSlice(x, v, 1, 0, 2) }},
		{"ScatterAdd", "want updates of [2]", func() { ops.ScatterAdd(v, i, v, 0) }},
		{"ScatterAdd", "index 2", func() { ops.ScatterAdd(x, i, x, 0) }},
		{"ScatterAdd", "bool", func() { ops.ScatterAdd(tensor.Vector(true), tensor.Vector(0), tensor.Vector(true), 0) }},
		{"TakeAlongAxis", "one rank", func() { ops.TakeAlongAxis(x, i, 0) }},
		{"TakeAlongAxis", "index -1", func() { ops.TakeAlongAxis(v, tensor.Vector(-1), 0) }},
		{"OneHot", "index 2", func() { ops.OneHot(i, 2) }},
		{"OneHot", "integer dtype", func() { ops.OneHot(v, 2) }},
	})
}

// BenchmarkRows takes each row of a matrix, and then the gradient. The time for a row should not grow with their number.
func BenchmarkRows(b *testing.B) {
	for _, way := range []struct {
		name string
		row  func(x *tensor.Tensor, i int) *tensor.Tensor
	}{
		{"Slice", func(x *tensor.Tensor, i int) *tensor.Tensor { return ops.Slice(x, 0, i, i+1) }},
		{"Gather", func(x *tensor.Tensor, i int) *tensor.Tensor { return ops.Gather(x, tensor.Scalar(i), 0) }},
	} {
		for _, n := range []int{1000, 10000} {
			b.Run(fmt.Sprint(way.name, "/", n), func(b *testing.B) {
				x, rows := gaussian(1, n, 64), make([]*tensor.Tensor, n)
				grad := tape.Grad(func(x *tensor.Tensor) *tensor.Tensor {
					for i := range rows {
						rows[i] = way.row(x, i)
					}
					return ops.Sum(ops.Stack(rows, 0))
				})
				for b.Loop() {
					grad(x)
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(n), "ns/row")
			})
		}
	}
}

func BenchmarkAlongAxes(b *testing.B) {
	for _, c := range []struct {
		name  string
		shape []int
		op    func(x *tensor.Tensor) *tensor.Tensor
	}{
		{"Transpose", []int{512, 512}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Transpose(x) }},
		{"Transpose", []int{16, 64, 4, 32}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Transpose(x, 0, 2, 1, 3) }},
		{"Concat", []int{256, 256}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Concat([]*tensor.Tensor{x, x}, 1) }},
		{"Slice", []int{256, 512}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Slice(x, 1, 128, 256) }},
		{"BroadcastTo", []int{4096, 1}, func(x *tensor.Tensor) *tensor.Tensor { return ops.BroadcastTo(x, 4096, 10) }},
		{"Sum", []int{8}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Sum(x) }},
		{"Sum", []int{1 << 20}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Sum(x) }},
		{"SumRows", []int{1 << 16, 3}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Sum(x, 0) }},
		{"SumRows", []int{512, 512}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Sum(x, 0) }},
		{"MeanColumns", []int{1 << 16, 3}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Mean(x, 1) }},
		{"MaxColumns", []int{512, 512}, func(x *tensor.Tensor) *tensor.Tensor { return ops.Max(x, 1) }},
	} {
		b.Run(fmt.Sprint(c.name, c.shape), func(b *testing.B) {
			var pool tensor.Pool
			x := ops.Cast(gaussian(1, c.shape...), tensor.Float32)
			b.ReportAllocs()
			for b.Loop() {
				scope := pool.Begin()
				c.op(scope.Enter(x))
				scope.End()
			}
		})
	}
}
