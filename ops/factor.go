package ops

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/linalg"
	"github.com/gradtape/gradtape/tensor"
)

// Cholesky returns the lower triangular L for which L Lᵀ is the symmetric part of a [..., n, n], (a + aᵀ)/2.
// It panics unless that is positive definite. [Solve] says what holds for every factorisation.
func Cholesky(a *tensor.Tensor) *tensor.Tensor { return engine.Apply(choleskyOp, nil, a) }

var choleskyOp = &engine.Op{Name: "Cholesky", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	a := c.In.At(0)
	squares(c.Op.Name, a)
	lower := linalg.Of(a)
	if i := linalg.Cholesky(lower); i >= 0 {
		panic(c.Errorf("%s is not positive definite", whichMatrix(a, i)))
	}
	return engine.One(lower.Result(&c, engine.Dims(a)...))
}}

// Eigh returns the eigenvalues [..., n] of the symmetric part of a [..., n, n], in ascending order, and its unit
// eigenvectors as the columns of [..., n, n]. Their signs mean nothing, but stay put under small changes of a.
// The eigenvectors of a repeated eigenvalue have no derivative: a gradient that needs it is infinite or NaN.
// It panics unless a holds square matrices of real floats.
func Eigh(a *tensor.Tensor) (values, vectors *tensor.Tensor) {
	out := engine.Run(engine.Call{Op: eighOp, In: engine.One(a)})
	return out.At(0), out.At(1)
}

var eighOp = &engine.Op{Name: "Eigh", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	batch, n := squares(c.Op.Name, c.In.At(0))
	vectors := linalg.Of(c.In.At(0))
	values := linalg.Eigh(vectors)
	return engine.Several(values.Result(&c, append(batch, n)...), vectors.Result(&c, append(batch, n, n)...))
}}

// QR returns q [..., m, k] with orthonormal columns and an upper triangular r [..., k, n] whose product is a [..., m, n],
// where k is min(m, n). The signs are LAPACK's. There is a derivative where a's first k columns are independent.
// It panics unless a holds matrices of real floats.
func QR(a *tensor.Tensor) (q, r *tensor.Tensor) {
	out := engine.Run(engine.Call{Op: qrOp, In: engine.One(a)})
	return out.At(0), out.At(1)
}

var qrOp = &engine.Op{Name: "QR", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	checkRealFloat(c.Op.Name, c.In.At(0))
	batch, m, n := matrices(c.Op.Name, c.In.At(0))
	q, r := linalg.QR(linalg.Of(c.In.At(0)))
	return engine.Several(q.Result(&c, append(batch, m, min(m, n))...), r.Result(&c, append(batch, min(m, n), n)...))
}}

// SVD returns u [..., m, k], the singular values s [..., k] in descending order, and vt [..., k, n], for which
// u DiagEmbed(s) vt is a [..., m, n], where k is min(m, n). The columns of u and the rows of vt are orthonormal. What
// [Eigh] says of signs and of repeated values holds for them too. It panics unless a holds matrices of real floats.
func SVD(a *tensor.Tensor) (u, s, vt *tensor.Tensor) {
	out := engine.Run(engine.Call{Op: svdOp, In: engine.One(a)})
	return out.At(0), out.At(1), out.At(2)
}

var svdOp = &engine.Op{Name: "SVD", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	checkRealFloat(c.Op.Name, c.In.At(0))
	batch, m, n := matrices(c.Op.Name, c.In.At(0))
	u, s, vt := linalg.SVD(linalg.Of(c.In.At(0)))
	k := min(m, n)
	return engine.Several(u.Result(&c, append(batch, m, k)...), s.Result(&c, append(batch, k)...), vt.Result(&c, append(batch, k, n)...))
}}
