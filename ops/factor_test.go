package ops_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func identities(batch, n int) *tensor.Tensor {
	return ops.BroadcastTo(tensor.Eye(tensor.Float64, n), batch, n, n)
}

func gram(x *tensor.Tensor) *tensor.Tensor {
	return ops.MatMulWith(x, x, ops.MatMulOptions{TransposeA: true})
}

func TestFactorsMultiplyBack(t *testing.T) {
	sizes := [][2]int{{0, 0}, {0, 3}, {3, 0}, {1, 1}, {1, 4}, {4, 1}, {5, 5}, {4, 5}, {5, 4}, {3, 20}, {20, 3}}
	if !testing.Short() { // past the size at which LAPACK works in blocks
		sizes = append(sizes, [2]int{140, 135})
	}
	for _, size := range sizes {
		m, n, k := size[0], size[1], min(size[0], size[1])
		expect := func(what string, got, want *tensor.Tensor) { expectTensor(t, fmt.Sprint(what, size), got, want, 1e-11) }
		a := gaussian(1, 2, m, n)
		q, r := ops.QR(a)
		expect("QR", ops.MatMul(q, ops.Triu(r, 0)), a)
		expect("QR's q", gram(q), identities(2, k))
		u, s, vt := ops.SVD(a)
		expect("SVD", ops.Einsum("bik,bk,bkj->bij", u, s, vt), a)
		expect("SVD's u", gram(u), identities(2, k))

		positive, b := ops.Add(gram(a), identities(2, n)), gaussian(2, 3, 1, n, m)
		values, vectors := ops.Eigh(positive)
		expect("Eigh", ops.Einsum("bik,bk,bjk->bij", vectors, values, vectors), positive)
		lower := ops.Cholesky(positive)
		expect("Cholesky", gram(ops.Transpose(lower, 0, 2, 1)), positive)
		expect("Inverse", ops.MatMul(ops.Inverse(positive), positive), identities(2, n))
		expect("Solve", ops.MatMul(positive, ops.Solve(positive, b)), ops.Tile(b, 1, 2, 1, 1))
		expect("TriangularSolve", ops.MatMul(lower, ops.TriangularSolve(lower, b, false)), ops.Tile(b, 1, 2, 1, 1))
		expect("LogAbsDet", ops.LogAbsDet(positive), ops.Sum(ops.Log(values), 1))
	}
}

func TestFactorsAtExtremeScalesAndLowRank(t *testing.T) {
	for _, scale := range []float64{1e-300, 1e-160, 1, 1e160, 1e300} {
		for _, size := range [][3]int{{4, 4, 4}, {4, 0, 4}, {9, 2, 3}, {3, 2, 9}, {6, 1, 5}, {5, 5, 6}} {
			a := ops.MatMul(gaussian(1, size[0], size[1]), gaussian(2, size[1], size[2]))
			expect := func(what string, got, want *tensor.Tensor) {
				expectTensor(t, fmt.Sprint(what, size, scale), ops.Div(got, scale), want, 1e-12)
			}
			expect("QR", ops.MatMul(ops.QR(ops.Mul(a, scale))), a)
			u, s, vt := ops.SVD(ops.Mul(a, scale))
			expect("SVD", ops.MatMul(ops.Mul(u, s), vt), a)
			values, vectors := ops.Eigh(ops.Mul(gram(a), scale))
			expect("Eigh", ops.MatMul(ops.Mul(vectors, values), ops.Transpose(vectors)), gram(a))
		}
	}
}

// ofMatrix has each solver and factorisation as a function of one matrix.
var ofMatrix = map[string]func(a *tensor.Tensor) *tensor.Tensor{
	"Cholesky":        ops.Cholesky,
	"Inverse":         ops.Inverse,
	"Det":             ops.Det,
	"LogAbsDet":       ops.LogAbsDet,
	"Solve":           func(a *tensor.Tensor) *tensor.Tensor { return ops.Solve(a, ops.Sum(a, -2)) },
	"TriangularSolve": func(a *tensor.Tensor) *tensor.Tensor { return ops.TriangularSolve(a, ops.Triu(a, -1), true) },
	"Eigh": func(a *tensor.Tensor) *tensor.Tensor {
		values, vectors := ops.Eigh(a)
		return flatten(values, vectors)
	},
	"QR":  func(a *tensor.Tensor) *tensor.Tensor { return flatten(ops.QR(a)) },
	"SVD": func(a *tensor.Tensor) *tensor.Tensor { return flatten(ops.SVD(a)) },
}

func flatten(xs ...*tensor.Tensor) *tensor.Tensor {
	for i, x := range xs {
		xs[i] = ops.Reshape(x, x.Size())
	}
	return ops.Concat(xs, 0)
}

func TestLinearAlgebra(t *testing.T) {
	a := tensor.New([]float64{4, 1, 0.5, 1.5, 3, -1, 0.25, -0.5, 6}, 3, 3)
	for name, f := range ofMatrix {
		t.Run(name, func(t *testing.T) {
			checker.Assert(t, f, []*tensor.Tensor{a}, checker.Order(3), checker.ForwardMode())
			for _, dtype := range []tensor.DType{tensor.Float16, tensor.BFloat16, tensor.Float32} {
				expectTensor(t, dtype.String(), f(ops.Cast(a, dtype)), ops.Cast(f(a), dtype), 1e-2)
				expectTensor(t, "gradient", tape.Grad(f)(ops.Cast(a, dtype)), ops.Cast(tape.Grad(f)(a), dtype), 1e-2)
			}
			for _, bad := range []float64{math.NaN(), math.Inf(1)} {
				if y := f(ops.Add(a, ops.DiagEmbed(tensor.Vector(0, bad, 0)))); ops.Any(ops.IsNaN(y)).Item() == 0 {
					t.Errorf("a matrix with %v gives no NaN", bad)
				}
			}
			expectRefusals(t, []refusal{
				{name, "complex64", func() { f(ops.Cast(a, tensor.Complex64)) }},
				{name, "int32", func() { f(ops.Cast(a, tensor.Int32)) }},
			})
		})
	}
}

func TestWideAndTallFactorsToTheSecondOrder(t *testing.T) {
	for _, a := range []*tensor.Tensor{gaussian(1, 2, 2, 4), gaussian(1, 2, 4, 2)} {
		checker.Assert(t, ofMatrix["QR"], []*tensor.Tensor{a}, checker.Order(2))
		checker.Assert(t, ofMatrix["SVD"], []*tensor.Tensor{a}, checker.Order(2))
	}
}

// expandedDet is the determinant as a polynomial, by expansion along the first row.
func expandedDet(a *tensor.Tensor) *tensor.Tensor {
	n := a.Dim(0)
	if n == 1 {
		return ops.Sum(a)
	}
	det := tensor.Scalar(0.0)
	for j, element := range ops.Unstack(ops.Unstack(a, 0)[0], 0) {
		columns := ops.Split(ops.Slice(a, 0, 1, n), 1, j, 1, n-j-1)
		minor := ops.Concat(slices.Delete(columns, 1, 2), 1)
		det = ops.Add(det, ops.Mul(ops.Mul(element, 1-j%2*2), expandedDet(minor)))
	}
	return det
}

func TestDetAtEveryRankAndOrder(t *testing.T) {
	along := func(f func(*tensor.Tensor) *tensor.Tensor, seed uint64) func(*tensor.Tensor) *tensor.Tensor {
		return func(a *tensor.Tensor) *tensor.Tensor { return ops.Mul(tape.Grad(f)(a), gaussian(seed, 4, 4)) }
	}
	got, want := ops.Det, expandedDet
	for order := range uint64(5) {
		got, want = along(got, order), along(want, order)
		for rank := range 5 {
			a := ops.MatMul(smallIntegers(3, 4, rank), smallIntegers(4, rank, 4))
			expectTensor(t, fmt.Sprintf("order %d at rank %d or less", order+1, rank), got(a), want(a), 1e-11)
		}
	}
}

func TestLinearAlgebraAtCorners(t *testing.T) {
	diagonal := func(values ...float64) *tensor.Tensor { return ops.DiagEmbed(tensor.Vector(values...)) }
	huge := diagonal(1e200, 1e200, 1e-200, -1e-200)
	expectTensor(t, "Det", ops.Det(huge), tensor.Scalar(-1.0), 1e-14)
	expectTensor(t, "Det's gradient", tape.Grad(ops.Det)(diagonal(1e200, 1e-200, 0)), diagonal(0, 0, 1), 1e-14)
	expectTensor(t, "Det of nothing", ops.Det(diagonal()), tensor.Scalar(1.0), 0)
	expectTensor(t, "LogAbsDet", ops.LogAbsDet(diagonal(1e300, 1e300)), tensor.Scalar(600*math.Ln10), 1e-14)
	subnormal := ops.Mul(gaussian(1, 3, 3), 1e-310)
	expectTensor(t, "a subnormal pivot", ops.LogAbsDet(subnormal), tensor.Scalar(math.NaN()), 0)

	first := func(a *tensor.Tensor) *tensor.Tensor { return ops.Slice(ops.LogAbsDet(a), 0, 0, 1) }
	expectTensor(t, "a singular matrix left out", tape.Grad(first)(tensor.New([]float64{2, 0}, 2, 1, 1)),
		tensor.New([]float64{0.5, 0}, 2, 1, 1), 0)

	vector := func(j int) func(*tensor.Tensor) *tensor.Tensor {
		return func(a *tensor.Tensor) *tensor.Tensor {
			_, vectors := ops.Eigh(a)
			return ops.Slice(vectors, 1, j, j+1)
		}
	}
	checker.Assert(t, vector(2), []*tensor.Tensor{diagonal(1, 1, 3)})
	if ops.All(ops.IsFinite(tape.Grad(vector(0))(diagonal(1, 1, 3)))).Item() != 0 {
		t.Error("the vector of a repeated eigenvalue has a finite gradient")
	}
}

func TestLinearAlgebraRefuses(t *testing.T) {
	a, batch := tensor.Eye(tensor.Float64, 2), tensor.New([]float64{1, 0}, 2, 1, 1)
	expectRefusals(t, []refusal{
		{"Inverse", "matrix 1 in the batch of shape [2 1 1] is singular", func() { ops.Inverse(batch) }},
		{"Cholesky", "matrix 1 in the batch", func() { ops.Cholesky(batch) }},
		{"MatMul", "a vector cannot be transposed", func() { ops.MatMulWith(a, gaussian(1, 2), ops.MatMulOptions{TransposeB: true}) }},
		{"MatMul", "leading axes", func() { ops.MatMul(batch, gaussian(1, 3, 1, 1)) }},
		{"Det", "not square", func() { ops.Det(gaussian(1, 2, 3)) }},
		{"SVD", "not a matrix", func() { ops.SVD(gaussian(1, 2)) }},
		{"Solve", "b is [3]", func() { ops.Solve(a, gaussian(1, 3)) }},
		{"Solve", "b is []", func() { ops.Solve(a, gaussian(1)) }},
		{"Solve", "input 1", func() { ops.Solve(a, nil) }},
		{"Solve", "dtypes differ", func() { ops.Solve(a, tensor.Vector(1, 2)) }},
		{"TriangularSolve", "b is [3 1 1]", func() { ops.TriangularSolve(batch, gaussian(1, 3, 1, 1), true) }},
	})
}
