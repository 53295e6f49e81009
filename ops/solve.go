package ops

import (
	"fmt"
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/linalg"
	"github.com/gradtape/gradtape/tensor"
)

// Solve returns the x for which MatMul(a, x) is b, for a [..., n, n] and b [..., n, k]. The leading axes broadcast.
// If b is [n], or has a's shape without its last axis, it holds vectors, and so does the result.
//
// Like every solver and factorisation, it works in float64, gives NaN for a matrix that is not finite, and panics unless
// its inputs are real floats. It panics too if the sizes do not match, or if elimination meets a pivot of exactly 0.
func Solve(a, b *tensor.Tensor) *tensor.Tensor {
	squares("Solve", a)
	engine.Check("Solve", a, b)
	return solveWith(solveOp, nil, a, b, b.Rank() == 1 || slices.Equal(engine.Dims(b), engine.Dims(a)[:a.Rank()-1]))
}

var solveOp = &engine.Op{Name: "Solve", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	return solutions(&c, func(b linalg.Batch, from func(int) int) { invertible(&c).Solve(b, from) })
}}

// TriangularSolve is [Solve] for the upper or the lower triangle of a; the rest of a is not read. b is [..., n, k] or [n].
// A zero on the diagonal gives infinities or NaN, as a division does.
func TriangularSolve(a, b *tensor.Tensor, upper bool) *tensor.Tensor {
	squares("TriangularSolve", a)
	engine.Check("TriangularSolve", a, b)
	return solveWith(triangularSolveOp, attr.List{attr.Bool("upper", upper)}, a, b, b.Rank() == 1)
}

var triangularSolveOp = &engine.Op{Name: "TriangularSolve", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	return solutions(&c, func(b linalg.Batch, from func(int) int) {
		linalg.SolveTriangular(linalg.Of(c.In.At(0)), b, c.Attrs.Bool("upper"), from)
	})
}}

// solveWith runs a solver, which takes b as matrices.
func solveWith(op *engine.Op, attrs attr.List, a, b *tensor.Tensor, vectors bool) *tensor.Tensor {
	engine.SameDType(op.Name, a, b)
	dims := b.Shape()
	if vectors {
		dims = append(dims, 1)
	}
	if _, ok := solutionShape(engine.Dims(a), dims); !ok {
		panic(engine.Errorf(op.Name, "a is %v and b is %v; want [... n n], and [... n k] or [n], with leading axes that broadcast",
			a.Shape(), b.Shape()))
	}
	if vectors {
		return Squeeze(engine.Apply(op, attrs, a, Reshape(b, dims...)), -1)
	}
	return engine.Apply(op, attrs, a, b)
}

func solutionShape(a, b []int) (dims []int, ok bool) {
	if len(b) < 2 || b[len(b)-2] != a[len(a)-1] {
		return nil, false
	}
	dims, ok = elementwise.Join(slices.Clone(a[:len(a)-2]), b[:len(b)-2])
	return append(dims, b[len(b)-2:]...), ok
}

// solutions has solve overwrite a right-hand side for each result. from says which of the systems each belongs to.
func solutions(c *engine.Call, solve func(b linalg.Batch, from func(int) int)) engine.Tensors {
	a := engine.Dims(c.In.At(0))
	dims, _ := solutionShape(a, engine.Dims(c.In.At(1)))
	checkShape(c.Op.Name, dims)
	b := linalg.Of(BroadcastTo(c.In.At(1), dims...))
	solve(b, func(i int) int { return batchOf(i, dims, a) })
	return engine.One(b.Result(c, dims...))
}

// Inverse returns the inverse of each matrix of a [..., n, n]. [Solve] is quicker and more accurate than a product with
// the inverse. It panics as Solve does.
func Inverse(a *tensor.Tensor) *tensor.Tensor { return engine.Apply(inverseOp, nil, a) }

var inverseOp = &engine.Op{Name: "Inverse", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	squares(c.Op.Name, c.In.At(0))
	return engine.One(invertible(&c).Inverse().Result(&c, engine.Dims(c.In.At(0))...))
}}

// invertible factorises the call's first input, and panics if a matrix of it is singular.
func invertible(c *engine.Call) linalg.LU {
	lu := linalg.Factor(linalg.Of(c.In.At(0)))
	if i := lu.Singular(); i >= 0 {
		panic(c.Errorf("%s is singular", whichMatrix(c.In.At(0), i)))
	}
	return lu
}

func whichMatrix(a *tensor.Tensor, i int) string {
	if a.Rank() == 2 {
		return fmt.Sprintf("the matrix of shape %v", a.Shape())
	}
	return fmt.Sprintf("matrix %d in the batch of shape %v", i, a.Shape())
}

// Det returns the determinant of each matrix of a [..., n, n], which is [...]. Its derivatives are the true ones at
// singular matrices. It panics unless a holds square matrices of real floats.
func Det(a *tensor.Tensor) *tensor.Tensor { return engine.Apply(detOp, nil, a) }

// LogAbsDet returns Log(Abs(Det(a))), even where the determinant overflows or underflows. At a singular matrix it is -Inf,
// and its gradient is NaN. It panics as [Det] does.
func LogAbsDet(a *tensor.Tensor) *tensor.Tensor { return engine.Apply(logAbsDetOp, nil, a) }

var detOp, logAbsDetOp = determinantOp("Det", linalg.LU.Det), determinantOp("LogAbsDet", linalg.LU.LogAbsDet)

func determinantOp(name string, of func(linalg.LU) linalg.Batch) *engine.Op {
	return &engine.Op{Name: name, Widen: true, Kernel: func(c engine.Call) engine.Tensors {
		batch, _ := squares(name, c.In.At(0))
		return engine.One(of(linalg.Factor(linalg.Of(c.In.At(0)))).Result(&c, batch...))
	}}
}

// squares is matrices for an op that takes square ones of real floats.
func squares(op string, a *tensor.Tensor) (batch []int, n int) {
	checkRealFloat(op, a)
	batch, rows, cols := matrices(op, a)
	if rows != cols {
		panic(engine.Errorf(op, "the matrices of shape %v are not square", a.Shape()))
	}
	return batch, rows
}
