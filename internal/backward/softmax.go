package backward

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// SoftmaxGrad returns y * (g - Σ g*y), summed along the last axis, with the products of [MulOrZero].
func SoftmaxGrad(g, y *tensor.Tensor) *tensor.Tensor { return engine.Apply(softmaxGradOp, nil, g, y) }

var softmaxGradOp = engine.FloatOp("SoftmaxGrad", softmaxGrad[float32], softmaxGrad[float64])

func softmaxGrad[E kernel.Float](c engine.Call) engine.Tensors {
	g, y := c.In.At(0), c.In.At(1)
	dx := c.NewLike(y)
	kernel.SoftmaxGrad(engine.Data[E](dx), engine.Data[E](g), engine.Data[E](y), y.Dim(-1))
	return engine.One(dx)
}

// CrossEntropyGrad returns the gradient of ops.SparseSoftmaxCrossEntropy's logits, given that of its result.
func CrossEntropyGrad(g, logits, labels *tensor.Tensor) *tensor.Tensor {
	return engine.Apply(crossEntropyGradOp, nil, g, logits, labels)
}

var crossEntropyGradOp = engine.FloatOp("CrossEntropyGrad", crossEntropyGrad[float32], crossEntropyGrad[float64])

func crossEntropyGrad[E kernel.Float](c engine.Call) engine.Tensors {
	g, logits := c.In.At(0), c.In.At(1)
	labels, dx := Labels(c.Op.Name, c.In.At(2), logits.Dim(-1)), c.NewLike(logits)
	kernel.CrossEntropyGrad(engine.Data[E](dx), engine.Data[E](g), engine.Data[E](logits), labels, logits.Dim(-1))
	return engine.One(dx)
}

// IgnoreLabel is ops.IgnoreLabel.
const IgnoreLabel = -100

// Labels returns the elements of t. It panics in the name of op unless each is a class or IgnoreLabel.
func Labels(op string, t *tensor.Tensor, classes int) []int64 {
	if !t.DType().IsInteger() {
		panic(engine.Errorf(op, "the labels are %v; want integers, or use SoftmaxCrossEntropy for probabilities", t.DType()))
	}
	labels := engine.Integers(op, t)
	for at, label := range labels {
		if (label < 0 || label >= int64(classes)) && label != IgnoreLabel {
			panic(engine.Errorf(op, "label %d, at position %d, is out of range for %d classes", label, at, classes))
		}
	}
	return labels
}
