package ops

import (
	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/strided"
	"github.com/gradtape/gradtape/tensor"
)

// Tril returns the matrices in x's last two axes with zeros above a diagonal. The main diagonal has offset 0, and those
// above it are positive. It panics if x has fewer than two axes.
func Tril(x *tensor.Tensor, offset int) *tensor.Tensor {
	return engine.Apply(trilOp, attr.List{attr.Int("offset", offset)}, x)
}

// Triu is [Tril] with zeros below the diagonal instead.
func Triu(x *tensor.Tensor, offset int) *tensor.Tensor {
	return engine.Apply(triuOp, attr.List{attr.Int("offset", offset)}, x)
}

var (
	trilOp = &engine.Op{Name: "Tril", Kernel: func(c engine.Call) engine.Tensors { return triangle(&c, false) }}
	triuOp = &engine.Op{Name: "Triu", Kernel: func(c engine.Call) engine.Tensors { return triangle(&c, true) }}
)

func triangle(c *engine.Call, upper bool) engine.Tensors {
	x := c.In.At(0)
	_, rows, cols := matrices(c.Op.Name, x)
	offset := min(max(c.Attrs.Int("offset"), -rows), cols)
	y := c.Zeros(x.DType(), engine.Dims(x)...)
	dst, src, width := engine.Header(y).Bytes(), engine.Header(x).Bytes(), x.DType().Size()
	for at, i := 0, 0; at < len(dst); at, i = at+cols*width, (i+1)%rows {
		lo, hi := 0, min(max(i+offset+1, 0), cols)
		if upper {
			lo, hi = min(max(i+offset, 0), cols), cols
		}
		copy(dst[at+lo*width:at+hi*width], src[at+lo*width:])
	}
	return engine.One(y)
}

// matrices splits x's shape into a batch and its last two axes, or panics in the name of op.
func matrices(op string, x *tensor.Tensor) (batch []int, rows, cols int) {
	if engine.Check(op, x); x.Rank() < 2 {
		panic(engine.Errorf(op, "shape %v is not a matrix or a batch of them", x.Shape()))
	}
	n := x.Rank() - 2
	return engine.Dims(x)[:n:n], x.Dim(-2), x.Dim(-1)
}

// Diagonal returns the main diagonal of each matrix of x [..., m, n], which is [..., min(m, n)].
// It panics if x has fewer than two axes.
func Diagonal(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(diagonalOp, nil, x) }

var diagonalOp = &engine.Op{Name: "Diagonal", Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	batch, rows, cols := matrices(c.Op.Name, x)
	n := min(rows, cols)
	y := c.New(x.DType(), append(batch, n)...)
	strided.Copy(y, 0, x, 0,
		strided.Axis{Size: engine.Count(batch), Dst: n, Src: rows * cols}, strided.Axis{Size: n, Dst: 1, Src: cols + 1})
	return engine.One(y)
}}

// DiagEmbed returns the diagonal matrices [..., n, n] whose diagonals are x [..., n]. It panics if x is a scalar.
func DiagEmbed(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(diagEmbedOp, nil, x) }

var diagEmbedOp = &engine.Op{Name: "DiagEmbed", Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	if x.Rank() == 0 {
		panic(c.Errorf("a scalar is not a diagonal; want a vector or a batch of them"))
	}
	n := x.Dim(-1)
	y := c.Zeros(x.DType(), append(x.Shape(), n)...)
	strided.Copy(y, 0, x, 0, strided.Axis{Size: x.Size() / max(n, 1), Dst: n * n, Src: n}, strided.Axis{Size: n, Dst: n + 1, Src: 1})
	return engine.One(y)
}}

// Trace returns the [Sum] of the main diagonal of each matrix of x [..., m, n], which is [...].
// It panics if x has fewer than two axes.
func Trace(x *tensor.Tensor) *tensor.Tensor {
	matrices("Trace", x)
	return Sum(Diagonal(x), -1)
}
