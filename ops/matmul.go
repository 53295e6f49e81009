package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// MatMul returns the matrix product of a [..., m, k] and b [..., k, n], which is [..., m, n]. The leading axes broadcast.
// A vector stands for a row on the left and for a column on the right, and that axis is left out of the result.
// It panics if an operand is a scalar, or the inner sizes differ.
func MatMul(a, b *tensor.Tensor) *tensor.Tensor { return MatMulWith(a, b, MatMulOptions{}) }

// MatMulOptions says which operands of a product have their last two axes swapped first. That copies nothing.
type MatMulOptions struct {
	TransposeA, TransposeB bool
}

// MatMulWith is [MatMul] with options. It panics if asked to transpose a vector.
func MatMulWith(a, b *tensor.Tensor, o MatMulOptions) *tensor.Tensor {
	engine.Check("MatMul", a, b)
	if a.Rank() >= 2 && b.Rank() >= 2 {
		return engine.Apply(matMulOp, attr.List{attr.Bool("transpose_a", o.TransposeA), attr.Bool("transpose_b", o.TransposeB)}, a, b)
	}
	dims := productShape(engine.Dims(a), engine.Dims(b), o)
	if b.Rank() == 1 {
		b, dims = Reshape(b, b.Size(), 1), dims[:len(dims)-1]
		if a.Rank() == 1 {
			a, dims = Reshape(a, 1, a.Size()), nil
		}
	} else {
		a, dims = Reshape(a, 1, a.Size()), slices.Delete(dims, len(dims)-2, len(dims)-1)
	}
	return Reshape(MatMulWith(a, b, o), dims...)
}

// productShape checks the operands of a product, and returns its shape with a vector's axis kept.
func productShape(a, b []int, o MatMulOptions) []int {
	fail := func(cause string) *tensor.Error {
		mark := map[bool]string{true: "ᵀ"}
		return engine.Errorf("MatMul", "%s: %v%s × %v%s", cause, a, mark[o.TransposeA], b, mark[o.TransposeB])
	}
	switch {
	case len(a) == 0 || len(b) == 0:
		panic(fail("an operand is a scalar, which Mul takes"))
	case len(a) == 1 && o.TransposeA || len(b) == 1 && o.TransposeB:
		panic(fail("a vector cannot be transposed"))
	}
	m, k := matrixSizes(a, o.TransposeA)
	inner, n := matrixSizes(b, o.TransposeB != (len(b) == 1))
	if k != inner {
		panic(fail("inner sizes differ"))
	}
	batchA, batchB := a[:max(len(a)-2, 0)], b[:max(len(b)-2, 0)]
	dims, ok := elementwise.Join(append(make([]int, 0, max(len(a), len(b), 2)), batchA...), batchB)
	if !ok {
		panic(fail("the leading axes do not broadcast"))
	}
	return append(dims, m, n)
}

// matrixSizes returns the rows and columns of an operand. A vector is one row.
func matrixSizes(dims []int, transposed bool) (rows, cols int) {
	if rows, cols = 1, dims[len(dims)-1]; len(dims) > 1 {
		rows = dims[len(dims)-2]
	}
	if transposed {
		return cols, rows
	}
	return rows, cols
}

var matMulOp = &engine.Op{Name: "MatMul", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	a, b := c.In.At(0), c.In.At(1)
	o := MatMulOptions{c.Attrs.Bool("transpose_a"), c.Attrs.Bool("transpose_b")}
	y := c.New(c.SameDType(a, b), productShape(engine.Dims(a), engine.Dims(b), o)...)
	multiply(&c, y, a, b, nil, o)
	return engine.One(y)
}}

// multiply sets y to a × b + bias. The bias may be nil.
func multiply(c *engine.Call, y, a, b, bias *tensor.Tensor, o MatMulOptions) {
	switch y.DType() {
	case tensor.Float32:
		products(kernel.Gemm[float32], y, a, b, bias, o)
	case tensor.Float64:
		products(kernel.Gemm[float64], y, a, b, bias, o)
	case tensor.Complex64:
		products(kernel.GemmPortable[complex64], y, a, b, bias, o)
	case tensor.Complex128:
		products(kernel.GemmPortable[complex128], y, a, b, bias, o)
	case tensor.Uint8:
		products(kernel.GemmPortable[uint8], y, a, b, bias, o)
	case tensor.Int32:
		products(kernel.GemmPortable[int32], y, a, b, bias, o)
	case tensor.Int64:
		products(kernel.GemmPortable[int64], y, a, b, bias, o)
	default:
		panic(c.Errorf("dtype %v is not supported; Cast to a numeric dtype first", y.DType()))
	}
}

// threadWork is the fewest multiply-adds that are worth a thread.
const threadWork = 1 << 17

func products[E any](gemm func(kernel.Product[E]), y, a, b, bias *tensor.Tensor, o MatMulOptions) {
	if y.Size() == 0 {
		return
	}
	p := kernel.Product[E]{
		A: kernel.Matrix[E]{Data: engine.Data[E](a), Stride: a.Dim(-1), Transposed: o.TransposeA},
		B: kernel.Matrix[E]{Data: engine.Data[E](b), Stride: b.Dim(-1), Transposed: o.TransposeB},
		C: engine.Data[E](y), StrideC: y.Dim(-1), N: y.Dim(-1),
	}
	if p.M, p.K = matrixSizes(engine.Dims(a), o.TransposeA); bias != nil {
		p.Bias = engine.Data[E](bias)
	}
	batches := y.Size() / (p.M * p.N)
	if batches == 1 || b.Rank() == 2 && !o.TransposeA { // a's matrices are the rows of one
		p.M *= batches
		gemm(p)
		return
	}
	first, dims := p, engine.Dims(y)
	kernel.Balanced(batches, 1+threadWork/max(p.M*p.N*p.K, 1), func(lo, hi int) {
		for i := lo; i < hi; i++ {
			p := first
			p.A.Data = p.A.Data[batchOf(i, dims, engine.Dims(a))*p.M*p.K:]
			p.B.Data = p.B.Data[batchOf(i, dims, engine.Dims(b))*p.K*p.N:]
			p.C, p.Serial = p.C[i*p.M*p.N:], hi-lo < batches
			gemm(p)
		}
	})
}

// batchOf returns which of an operand's matrices goes into the i-th of the result.
func batchOf(i int, result, operand []int) int {
	at, stride := 0, 1
	for back := 3; back <= len(operand); back++ {
		size, own := result[len(result)-back], operand[len(operand)-back]
		at += i % size % own * stride
		i, stride = i/size, stride*own
	}
	return at
}

// Linear returns x × weightᵀ + bias, for x [..., in], weight [out, in] and bias [out]. The result is [..., out].
// The bias may be nil. It panics if the sizes do not match.
func Linear(x, weight, bias *tensor.Tensor) *tensor.Tensor {
	if bias == nil {
		return engine.Apply(linearOp, nil, x, weight)
	}
	return engine.Apply(linearOp, nil, x, weight, bias)
}

var linearOp = &engine.Op{Name: "Linear", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, weight := c.In.At(0), c.In.At(1)
	if x.Rank() == 0 || weight.Rank() != 2 || x.Dim(-1) != weight.Dim(1) {
		panic(c.Errorf("x is %v and the weight is %v; want [... in] and [out in]", x.Shape(), weight.Shape()))
	}
	var bias *tensor.Tensor
	if c.In.Len() > 2 {
		bias = c.In.At(2)
		if c.SameDType(x, bias); bias.Rank() != 1 || bias.Size() != weight.Dim(0) {
			panic(c.Errorf("the weight is %v, so want a bias of [%d], not %v", weight.Shape(), weight.Dim(0), bias.Shape()))
		}
	}
	var room [8]int
	y := c.New(c.SameDType(x, weight), append(append(room[:0], engine.Dims(x)[:x.Rank()-1]...), weight.Dim(0))...)
	multiply(&c, y, x, weight, bias, MatMulOptions{TransposeB: true})
	return engine.One(y)
}}
