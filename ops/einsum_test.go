package ops_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// plainEinsum loops over every letter of an explicit equation that has no ellipsis.
func plainEinsum(equation string, xs []*tensor.Tensor) *tensor.Tensor {
	left, output, _ := strings.Cut(equation, "->")
	terms, letters := strings.Split(left, ","), output
	for _, r := range left {
		if r != ',' && !strings.ContainsRune(letters, r) {
			letters += string(r)
		}
	}
	sizes := slices.Repeat([]int{1}, len(letters))
	for i, term := range terms {
		for axis, r := range term {
			if size := xs[i].Dim(axis); size != 1 {
				sizes[strings.IndexRune(letters, r)] = size
			}
		}
	}
	products := tabulate(append(sizes, 1), func(at []int) float64 {
		product := 1.0
		for i, term := range terms {
			index := make([]int, len(term))
			for axis, r := range term {
				index[axis] = at[strings.IndexRune(letters, r)] % xs[i].Dim(axis)
			}
			product *= xs[i].At(index...)
		}
		return product
	})
	for products.Rank() > len(output) {
		products = ops.Sum(products, -1)
	}
	return products
}

func TestEinsumMatchesPlainLoops(t *testing.T) {
	for _, c := range []struct {
		equation, spelt string
		shapes          [][]int
	}{
		{"", "->", [][]int{{}}},
		{"ba", "ba->ab", [][]int{{2, 3}}},
		{"aB", "aB->Ba", [][]int{{2, 3}}},
		{"ijiji->j", "ijiji->j", [][]int{{2, 3, 2, 3, 2}}},
		{"ji, kj", "ji,kj->ik", [][]int{{2, 3}, {4, 2}}},
		{"ij,jk", "ij,jk->ik", [][]int{{2, 0}, {0, 3}}},
		{"ij,jk", "ij,jk->ik", [][]int{{2, 1}, {4, 3}}},
		{"i,j,->ji", "i,j,->ji", [][]int{{2}, {3}, {}}},
		{"ij,ji->i", "ij,ji->i", [][]int{{2, 3}, {3, 2}}},
		{"i...j,...j", "iabj,bj->abi", [][]int{{2, 3, 1, 4}, {2, 4}}},
		{"...i->i", "abi->i", [][]int{{2, 3, 4}}},
		{"bqhd,bkhd->bhqk", "bqhd,bkhd->bhqk", [][]int{{2, 3, 2, 4}, {2, 5, 2, 4}}},
		{"ab,cd,bc,bx->da", "ab,cd,bc,bx->da", [][]int{{2, 3}, {2, 4}, {3, 2}, {3, 2}}},
	} {
		var xs []*tensor.Tensor
		for i, shape := range c.shapes {
			xs = append(xs, smallIntegers(3+i%2, shape...))
		}
		want := plainEinsum(c.spelt, xs)
		for _, dtype := range everyDType[1:] {
			var cast []*tensor.Tensor
			for _, x := range xs {
				cast = append(cast, ops.Cast(x, dtype))
			}
			expectTensor(t, fmt.Sprint(c.equation, " ", dtype), ops.Einsum(c.equation, cast...), ops.Cast(ops.Cast(want, tensor.Int64), dtype), 0)
		}
	}
}

// From left to right, this would make a matrix past the limit of a tensor's size.
func TestEinsumChoosesItsOrder(t *testing.T) {
	const n = 1 << 18
	v := tensor.Ones(tensor.Float64, n)
	expectTensor(t, "two dot products", ops.Einsum("i,j,j,i", v, v, v, v), tensor.Scalar[float64](n*n), 0)
	column := ops.Reshape(v, n/2, 2)
	expectTensor(t, "a chain", ops.Sum(ops.Einsum("ia,ja,jb->ib", column, column, column)), tensor.Scalar[float64](n*n), 0)
}

func TestEinsumRefuses(t *testing.T) {
	x := gaussian(1, 2, 3)
	expectRefusals(t, []refusal{
		{"Einsum", "but 0 were given", func() { ops.Einsum("i") }},
		{"Einsum", "1 subscripts for 2 axes", func() { ops.Einsum("i", x) }},
		{"Einsum", "3 subscripts for 2 axes", func() { ops.Einsum("ijk...", x) }},
		{"Einsum", "'1'", func() { ops.Einsum("i1", x) }},
		{"Einsum", "'.'", func() { ops.Einsum("...i...", x) }},
		{"Einsum", "'-'", func() { ops.Einsum("ij->i->j", x) }},
		{"Einsum", "subscript i is repeated with sizes 2 and 3", func() { ops.Einsum("ii", x) }},
		{"Einsum", "subscript j has size 2", func() { ops.Einsum("ij,jk", x, x) }},
		{"Einsum", "under the ellipsis", func() { ops.Einsum("i...,...j", x, x) }},
		{"Einsum", "subscript k of the output", func() { ops.Einsum("ij->k", x) }},
		{"Einsum", "twice", func() { ops.Einsum("ij->ii", x) }},
		{"Einsum", "dtypes differ", func() { ops.Einsum("ij,k", x, tensor.Vector(1)) }},
		{"Einsum", "bool", func() { ops.Einsum("i", tensor.Vector(true)) }},
	})
}
