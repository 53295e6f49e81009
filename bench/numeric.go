package main

import (
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
	"github.com/gradtape/gradtape/trace"
)

// scoped returns the step that computes f(a, b) in a reuse scope, as a hot loop does.
func scoped(f func(a, b *tensor.Tensor) *tensor.Tensor, a, b *tensor.Tensor) step {
	var pool tensor.Pool
	return func(check bool) float64 {
		scope := pool.Begin()
		defer scope.End()
		if y := f(scope.Enter(a), scope.Enter(b)); check {
			return checksum(y)
		}
		return 0
	}
}

func gemm(n int, dtype tensor.DType) step {
	return scoped(ops.MatMul, ops.Cast(uniform(1, n, n), dtype), ops.Cast(uniform(2, n, n), dtype))
}

// swing returns a pendulum's angle after a thousand steps of time.
func swing(angle *tensor.Tensor) *tensor.Tensor {
	dt, speed := tensor.Scalar(0.01), tensor.Scalar(0.0)
	for range 1000 {
		speed = ops.Sub(speed, ops.Mul(dt, ops.Sin(angle)))
		angle = ops.Add(angle, ops.Mul(dt, speed))
	}
	return angle
}

func pendulum() step {
	gradient := tape.Grad(swing)
	return func(bool) float64 { return gradient(tensor.Scalar(1.0)).Item() }
}

func tracedPendulum() step {
	gradient := trace.New(tape.Grad(swing))
	return func(bool) float64 { return gradient.Apply(tensor.Scalar(1.0)).Item() }
}

func rosenbrock(x *tensor.Tensor) *tensor.Tensor {
	head, tail := ops.Slice(x, 0, 0, -1), ops.Slice(x, 0, 1, x.Size())
	return ops.Sum(ops.Add(ops.Mul(100, ops.Square(ops.Sub(tail, ops.Square(head)))), ops.Square(ops.Sub(1, head))))
}

// curvature returns the Hessian of rosenbrock at x, times a direction.
func curvature(x, direction *tensor.Tensor) *tensor.Tensor {
	_, products := tape.HVP(rosenbrock, []*tensor.Tensor{x}, []*tensor.Tensor{direction})
	return products[0]
}

func hvp() step { return scoped(curvature, uniform(1, 10_000), uniform(2, 10_000)) }

func tracedHVP() step {
	f := trace.New(curvature)
	return scoped(func(x, direction *tensor.Tensor) *tensor.Tensor { return f.Apply(x, direction) }, uniform(1, 10_000), uniform(2, 10_000))
}
