package tape

import (
	"slices"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// Jacobian returns the function that gives the derivative of each element of f's result with respect to each element of
// its input. It has the result's axes and then the input's, in the input's dtype.
//
// It calls f once, and then sweeps once for each element of the result or of the input, whichever has fewer. If f has a
// custom rule, a hook or a checkpoint, it sweeps for each element of the result. The function panics if either tensor is
// complex, and with the errors of [Tape.Gradient].
func Jacobian(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor { return jacobian("Jacobian", f, x, 0) }
}

// BatchJacobian is [Jacobian] for each row of a batch, at the cost of one row's sweeps: for an input [batch, n] and a
// result [batch, m] it gives [batch, m, n]. Each row of the result must depend on that row of the input alone.
// The function also panics unless the input and the result have the same first axis.
func BatchJacobian(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	return func(x *tensor.Tensor) *tensor.Tensor { return jacobian("BatchJacobian", f, x, 1) }
}

// Hessian returns the function that gives f's second derivatives: the [Jacobian] of its Jacobian. For a scalar f of a
// vector [n], that is [n, n]. [HVP] multiplies by it without forming it.
func Hessian(f func(*tensor.Tensor) *tensor.Tensor) func(*tensor.Tensor) *tensor.Tensor {
	first := func(x *tensor.Tensor) *tensor.Tensor { return jacobian("Hessian", f, x, 0) }
	return func(x *tensor.Tensor) *tensor.Tensor { return jacobian("Hessian", first, x, 0) }
}

// jacobian is for tensors whose first axes, none or one, are a batch.
func jacobian(op string, f func(*tensor.Tensor) *tensor.Tensor, x *tensor.Tensor, batch int) *tensor.Tensor {
	engine.Check(op, x)
	t := newPrivate([]Option{Persistent()})
	defer t.Close()
	x = t.Watch(x)
	y := engine.Invoke(op, f, []*tensor.Tensor{x})[0]
	xs, ys := engine.Dims(x), engine.Dims(y)
	switch {
	case !x.DType().IsFloat() || !y.DType().IsFloat():
		panic(engine.Errorf(op, "want a float input and result, not %v and %v; treat real and imaginary parts apart, "+
			"or use JVP or VJP", x.DType(), y.DType()))
	case len(xs) < batch || len(ys) < batch || !slices.Equal(xs[:batch], ys[:batch]):
		panic(engine.Errorf(op, "the input %v and the result %v do not have the same first axis", xs, ys))
	}
	shape := slices.Concat(ys, xs[batch:])
	if _, err := storage.NewShape(shape); err != nil { // before the sweeps, which would fill the memory first
		panic(engine.Errorf(op, "%w; use JVP, VJP or HVP, which never form the matrix", err))
	}
	if x.Size() == 0 || y.Size() == 0 {
		return tensor.Zeros(x.DType(), shape...)
	}
	if y.Size() <= x.Size() || !t.allBuiltin() {
		return ops.Reshape(ops.Stack(t.sweepEach(y, x, batch), batch), shape...)
	}
	// The gradient is linear in its seed, so its own gradient with respect to the seed is a column: see forward.push.
	transposed := newPrivate([]Option{Persistent()})
	defer transposed.Close()
	u := transposed.Watch(ops.ZerosLike(y))
	g := must(t.Query(Query{Targets: []*tensor.Tensor{y}, Seeds: []*tensor.Tensor{u}, Sources: []*tensor.Tensor{x}}))[0]
	j := ops.Reshape(ops.Stack(transposed.sweepEach(g, u, batch), -1), shape...)
	if j.DType() != x.DType() {
		return ops.Cast(j, x.DType())
	}
	return j
}

// sweepEach returns the gradient of each element of y, or of each element of a row in all rows at once.
func (t *Tape) sweepEach(y, x *tensor.Tensor, batch int) []*tensor.Tensor {
	row := engine.Dims(y)[batch:]
	unit := make([]float32, engine.Count(row))
	grads := make([]*tensor.Tensor, len(unit))
	for i := range unit {
		unit[i] = 1
		seed := ops.BroadcastTo(ops.Cast(tensor.New(unit, row...), y.DType()), engine.Dims(y)...)
		unit[i] = 0
		grads[i] = must(t.Query(Query{Targets: []*tensor.Tensor{y}, Seeds: []*tensor.Tensor{seed}, Sources: []*tensor.Tensor{x}}))[0]
	}
	return grads
}

// allBuiltin reports whether every rule on the tape is known to be linear and differentiable.
func (t *Tape) allBuiltin() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !slices.ContainsFunc(t.log.entries, func(e entry) bool { return e.rule != nil && !e.rule.Builtin })
}
