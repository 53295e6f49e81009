package ops

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// Identity returns x as a new tensor, which a tape tells apart from x. It copies nothing.
func Identity(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(identityOp, nil, x) }

var identityOp = &engine.Op{Name: "Identity", Kernel: engine.Same, Passes: true}

// IdentityN returns the [Identity] of each tensor.
func IdentityN(xs ...*tensor.Tensor) []*tensor.Tensor {
	engine.Check("IdentityN", xs...)
	ys := make([]*tensor.Tensor, len(xs))
	for i, x := range xs {
		ys[i] = Identity(x)
	}
	return ys
}

// StopGradient returns x as a constant: no gradient flows through it, on any tape. It copies nothing.
func StopGradient(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(stopGradientOp, nil, x) }

var stopGradientOp = &engine.Op{Name: "StopGradient", Kernel: engine.Same, Passes: true, NoDerivative: true}

// Cast converts x to a dtype. Floats round to even. A float becomes an integer by truncation, saturating, with NaN as 0;
// integers wrap around; whatever is not 0 is true. Gradients flow between trainable dtypes.
// It panics if x is complex and dtype is not.
func Cast(x *tensor.Tensor, dtype tensor.DType) *tensor.Tensor { return engine.Cast(x, dtype) }

// ZerosLike returns a constant of zeros with x's dtype and shape, in x's reuse scope.
func ZerosLike(x *tensor.Tensor) *tensor.Tensor {
	engine.Check("ZerosLike", x)
	return BroadcastTo(engine.Number(0, x), engine.Dims(x)...)
}

// OnesLike returns a constant of ones with x's dtype and shape, in x's reuse scope.
func OnesLike(x *tensor.Tensor) *tensor.Tensor {
	engine.Check("OnesLike", x)
	return BroadcastTo(engine.Number(1, x), engine.Dims(x)...)
}
