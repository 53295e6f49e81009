package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// lines reduces x along one axis with a plain loop.
func lines(x *tensor.Tensor, axis int, f func(line []float64) float64) *tensor.Tensor {
	line := make([]float64, x.Dim(axis))
	return tabulate(replaced(x.Shape(), axis, 1), func(at []int) float64 {
		for i := range line {
			at[axis] = i
			line[i] = x.At(at...)
		}
		return f(line)
	})
}

func TestReductionsMatchPlainLoops(t *testing.T) {
	shapes := [][]int{{1}, {5, 1, 3}, {300, 3}, {2, 13, 9}}
	if !testing.Short() { // large enough for threads: in bands, and block by block
		shapes = append(shapes, []int{70001}, []int{2, 12011, 7}, []int{300, 301})
	}
	for _, shape := range shapes {
		x := smallIntegers(100, shape...)
		for axis := range shape {
			if axis != 1 && len(shape) == 3 && x.Size() > 1000 {
				continue
			}
			sum, greatest, least := lines(x, axis, floats.Sum), lines(x, axis, floats.Max), lines(x, axis, floats.Min)
			argMax := ops.Squeeze(lines(x, axis, func(line []float64) float64 { return float64(floats.MaxIdx(line)) }), axis)
			argMin := ops.Squeeze(lines(x, axis, func(line []float64) float64 { return float64(floats.MinIdx(line)) }), axis)
			for _, dtype := range everyDType[1:8] {
				what, x := fmt.Sprint(shape, axis, dtype), ops.Cast(x, dtype)
				total := dtype
				if dtype.IsInteger() {
					total = tensor.Int64
				}
				expectTensor(t, "Sum"+what, ops.Sum(x, axis, ops.KeepDims), ops.Cast(sum, total), 0)
				expectTensor(t, "Max"+what, ops.Max(x, axis, ops.KeepDims), ops.Cast(greatest, dtype), 0)
				expectTensor(t, "Min"+what, ops.Min(x, axis, ops.KeepDims), ops.Cast(least, dtype), 0)
				expectTensor(t, "ArgMax"+what, ops.ArgMax(x, axis), ops.Cast(argMax, tensor.Int64), 0)
				expectTensor(t, "ArgMin"+what, ops.ArgMin(x, axis), ops.Cast(argMin, tensor.Int64), 0)
			}
		}
	}
}

func TestProductsAndScansKeepTheirDType(t *testing.T) {
	for _, dtype := range everyDType[1:] {
		of := func(shape []int, values ...int) *tensor.Tensor { return ops.Cast(tensor.New(values, shape...), dtype) }
		x := of([]int{3, 2}, 1, 2, 3, 4, 5, 0)
		expectTensor(t, "Prod", ops.Prod(x, 0), of([]int{2}, 15, 0), 0)
		expectTensor(t, "Prod of nothing", ops.Prod(of([]int{0, 2}), 0), of([]int{2}, 1, 1), 0)
		expectTensor(t, "CumSum", ops.CumSum(x, 0), of(x.Shape(), 1, 2, 4, 6, 9, 6), 0)
		expectTensor(t, "CumProd", ops.CumProd(x, -1), of(x.Shape(), 1, 2, 3, 12, 5, 0), 0)
	}
}

func TestSortAndTopK(t *testing.T) {
	x := smallIntegers(20, 150, 2)
	for column, line := range ops.Unstack(x, 1) {
		values := tensor.Values[float64](line)
		up, down := make([]int, len(values)), make([]int, len(values))
		floats.ArgsortStable(slices.Clone(values), up)
		floats.Scale(-1, values)
		floats.ArgsortStable(values, down)
		for _, dtype := range everyDType[1:8] {
			_, indices := ops.Sort(ops.Cast(x, dtype), 0)
			expectTensor(t, "Sort", ops.Unstack(indices, 1)[column], tensor.Vector(up...), 0)
			for _, k := range []int{0, 1, 9, 100, 150} {
				_, indices = ops.TopK(ops.Cast(x, dtype), k, 0)
				expectTensor(t, "TopK", ops.Unstack(indices, 1)[column], tensor.Vector(down[:k]...), 0)
			}
		}
	}
}

func TestReductionsAtCorners(t *testing.T) {
	nan, inf, vector, number := math.NaN(), math.Inf(1), tensor.Vector[float64], tensor.Scalar[float64]
	norm := func(ord float64, x ...float64) *tensor.Tensor {
		return ops.NormWith(vector(x...), ops.NormOptions{Ord: ord})
	}
	_, sorted := ops.Sort(vector(nan, 2, nan, -inf), 0)
	_, top := ops.TopK(vector(1, inf, nan), 2, 0)
	for name, c := range map[string]struct{ got, want *tensor.Tensor }{
		"Max of NaN":           {ops.Max(tensor.New([]float64{1, nan, nan, 2}, 2, 2), 0), vector(nan, nan)},
		"Min of NaN":           {ops.Min(vector(1, nan, 0)), number(nan)},
		"Max of no rows":       {ops.Max(gaussian(1, 0, 3), 1), vector()},
		"ArgMax of NaN":        {ops.ArgMax(vector(inf, nan, nan), 0), tensor.Scalar(1)},
		"ArgMin of NaN":        {ops.ArgMin(vector(1, nan, 0), 0), tensor.Scalar(1)},
		"Sort of NaN":          {sorted, tensor.Vector(3, 1, 0, 2)},
		"TopK of NaN":          {top, tensor.Vector(2, 1)},
		"All of nothing":       {ops.All(tensor.Vector[bool]()), tensor.Scalar(true)},
		"Any of nothing":       {ops.Any(tensor.Vector[bool]()), tensor.Scalar(false)},
		"All of numbers":       {ops.All(vector(-1, nan)), tensor.Scalar(true)},
		"Mean of nothing":      {ops.Mean(vector()), number(nan)},
		"Mean far out":         {ops.Mean(tensor.New([]float64{1e308, 1.5e308, inf, 1}, 2, 2), 1), vector(1.25e308, inf)},
		"Mean of no rows":      {ops.Mean(gaussian(1, 0, 2), 0), vector(nan, nan)},
		"LogSumExp of nothing": {ops.LogSumExp(vector()), number(-inf)},
		"LogSumExp of Inf":     {ops.LogSumExp(vector(inf, 1000, -inf)), number(inf)},
		"LogSumExp far out":    {ops.LogSumExp(vector(-1000, -1000)), number(math.Ln2 - 1000)},
		"Variance of one":      {ops.VarianceWith(vector(3), ops.VarianceOptions{Correction: 1}), number(nan)},
		"Std of equals":        {ops.Mul(ops.Std(vector(0.1, 0.1, 0.1)), 1e300), number(0)},
		"Std far out":          {ops.Std(vector(1e308, 1.5e308)), number(0.25e308)},
		"Norm far out":         {ops.Norm(tensor.Vector[float32](0x3p100, 0x4p100)), tensor.Scalar[float32](0x5p100)},
		"Norm far in":          {ops.Mul(norm(2, 3e-200, 4e-200), 1e200), number(5)},
		"Norm of Inf":          {norm(2, 1, -inf), number(inf)},
		"Norm of NaN":          {norm(3, inf, nan), number(nan)},
		"Norm of nothing":      {norm(inf), number(0)},
		"a high norm":          {norm(1000, 30, -1), number(30)},
		"the greatest norm":    {norm(inf, 2, -3), number(3)},
		"the least norm":       {norm(-inf, 2, -3), number(2)},
		"a negative norm":      {norm(-1, 2, 0), number(0)},
	} {
		expectTensor(t, name, c.got, c.want, 1e-14)
	}
}

func TestReductionGradientsAtCorners(t *testing.T) {
	type reduction = func(x *tensor.Tensor, axes ...int) *tensor.Tensor
	norm := func(ord float64) reduction {
		return func(x *tensor.Tensor, _ ...int) *tensor.Tensor { return ops.NormWith(x, ops.NormOptions{Ord: ord}) }
	}
	inf := math.Inf(1)
	for name, c := range map[string]struct {
		f                      reduction
		x, gradient, curvature []float64 // the curvature is along the first axis
	}{
		"Prod with two zeros":  {ops.Prod, []float64{0, 3, 0}, []float64{0, 0, 0}, []float64{0, 0, 3}},
		"Min with a tie":       {ops.Min, []float64{1, 2, 1}, []float64{0.5, 0, 0.5}, []float64{0, 0, 0}},
		"LogSumExp of -Inf":    {ops.LogSumExp, []float64{-inf, -inf}, []float64{0, 0}, []float64{0, 0}},
		"LogSumExp far out":    {ops.LogSumExp, []float64{1e30, 1e30}, []float64{0.5, 0.5}, []float64{0.25, -0.25}},
		"Std of equals":        {ops.Std, []float64{0.1, 0.1, 0.1}, []float64{0, 0, 0}, []float64{0, 0, 0}},
		"Norm at 0":            {ops.Norm, []float64{0, 0}, []float64{0, 0}, []float64{0, 0}},
		"Norm with a 0":        {ops.Norm, []float64{0, 2}, []float64{0, 1}, []float64{0.5, 0}},
		"Norm far out":         {ops.Norm, []float64{3e200, 4e200}, []float64{0.6, 0.8}, []float64{0, 0}},
		"Norm of order 3":      {norm(3), []float64{0, 0}, []float64{0, 0}, []float64{0, 0}},
		"Norm of order 1/2":    {norm(0.5), []float64{4, 0}, []float64{1, 0}, []float64{0, 0}},
		"Norm of order Inf":    {norm(inf), []float64{2, -2, 1}, []float64{0.5, -0.5, 0}, []float64{0, 0, 0}},
		"Norm of order Inf, 0": {norm(inf), []float64{0, 0}, []float64{0, 0}, []float64{0, 0}},
	} {
		f := func(x *tensor.Tensor) *tensor.Tensor { return c.f(x) }
		x, first := []*tensor.Tensor{tensor.Vector(c.x...)}, []*tensor.Tensor{ops.OneHot(tensor.Scalar(0), len(c.x))}
		grads, curvatures := tape.HVP(f, x, first)
		_, tangents := tape.JVP(f, x, first)
		expectTensor(t, name+", gradient", grads[0], tensor.Vector(c.gradient...), 1e-14)
		expectTensor(t, name+", curvature", curvatures[0], tensor.Vector(c.curvature...), 1e-14)
		expectTensor(t, name+", tangent", tangents[0], tensor.Scalar(c.gradient[0]), 1e-14)
	}
}

func TestProductsWithZerosToTheThirdOrder(t *testing.T) {
	x := []*tensor.Tensor{tensor.New([]float64{0, 1.5, 0, -2, 0.5, 0}, 2, 3)}
	for _, f := range []func(*tensor.Tensor) *tensor.Tensor{
		func(x *tensor.Tensor) *tensor.Tensor { return ops.Prod(x) },
		func(x *tensor.Tensor) *tensor.Tensor { return ops.Prod(x, 1) },
		func(x *tensor.Tensor) *tensor.Tensor { return ops.CumProd(ops.Reshape(x, -1), 0) },
		func(x *tensor.Tensor) *tensor.Tensor { return ops.CumProd(x, 0) },
	} {
		checker.Assert(t, f, x, checker.Order(3), checker.ForwardMode())
	}
}

func TestReductionsRefuse(t *testing.T) {
	x, empty, z, i := gaussian(1, 2, 3), gaussian(1, 2, 0), tensor.Vector(1i), tensor.Vector(1)
	expectRefusals(t, []refusal{
		{"Mean", "int64", func() { ops.Mean(i) }},
		{"Prod", "bool", func() { ops.Prod(tensor.Vector(true)) }},
		{"CumSum", "axis 2", func() { ops.CumSum(x, 2) }},
		{"Min", "axis 1 of shape [2 0] is empty", func() { ops.Min(empty) }},
		{"Max", "complex128", func() { ops.Max(z) }},
		{"Any", "complex128", func() { ops.Any(z) }},
		{"ArgMax", "is empty", func() { ops.ArgMax(empty, -1) }},
		{"Sort", "complex128", func() { ops.Sort(z, 0) }},
		{"TopK", "k = 4", func() { ops.TopK(x, 4, 1) }},
		{"TopK", "k = -1", func() { ops.TopK(x, -1, 1) }},
		{"LogSumExp", "int64", func() { ops.LogSumExp(i) }},
		{"Variance", "named twice", func() { ops.Variance(x, 0, -2) }},
		{"Std", "complex128", func() { ops.Std(z) }},
		{"Std", "input 0", func() { ops.Std(nil) }},
		{"Norm", "NaN", func() { ops.NormWith(x, ops.NormOptions{Ord: math.NaN()}) }},
		{"Norm", "is empty", func() { ops.NormWith(empty, ops.NormOptions{Ord: -1}) }},
	})
}
