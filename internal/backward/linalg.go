package backward

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/linalg"
	"github.com/gradtape/gradtape/tensor"
)

// DetGrad returns the gradient, at a, of the determinant's derivative along each of the directions in turn, which have a's
// shape. Its own derivatives are DetGrads, so Det's are right at singular matrices, at every order.
func DetGrad(a *tensor.Tensor, directions ...*tensor.Tensor) *tensor.Tensor {
	return engine.Apply(detGradOp, nil, append([]*tensor.Tensor{a}, directions...)...)
}

var detGradOp = &engine.Op{Name: "DetGrad", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	a, directions := c.In.At(0), make([]linalg.Batch, c.In.Len()-1)
	for i := range directions {
		directions[i] = linalg.Of(c.In.At(i + 1))
	}
	return engine.One(linalg.DetGradient(linalg.Of(a), directions).Result(&c, engine.Dims(a)...))
}}

// InverseOrNaN is ops.Inverse, but gives NaN for a singular matrix, so that one whose upstream gradient is 0 does no harm.
func InverseOrNaN(a *tensor.Tensor) *tensor.Tensor { return engine.Apply(inverseOrNaNOp, nil, a) }

var inverseOrNaNOp = &engine.Op{Name: "InverseOrNaN", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	a := c.In.At(0)
	return engine.One(linalg.Factor(linalg.Of(a)).Inverse().Result(&c, engine.Dims(a)...))
}}
