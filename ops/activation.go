package ops

import (
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// Relu returns the greater of x and 0. NaN survives, and the gradient at 0 is 0.
func Relu(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(reluOp, nil, x) }

var reluOp = elementwise.New("Relu",
	elementwise.Unary(kernel.Relu[float32]), elementwise.Unary(kernel.Relu[float64]))
