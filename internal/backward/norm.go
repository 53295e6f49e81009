package backward

import (
	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// NormGrad returns the gradients of ops.LayerNorm's inputs, or of ops.RMSNorm's if centre is not set. It has no rule, and
// serves a backward pass that nothing records.
func NormGrad(g, x, weight *tensor.Tensor, epsilon float64, centre bool) engine.Tensors {
	attrs := attr.List{attr.Float("epsilon", epsilon), attr.Bool("centre", centre)}
	return engine.Run(engine.Call{Op: normGradOp, Attrs: attrs, In: engine.Several(g, x, weight)})
}

var normGradOp = engine.FloatOp("NormGrad", normGrad[float32], normGrad[float64])

func normGrad[E kernel.Float](c engine.Call) engine.Tensors {
	g, x, weight := c.In.At(0), c.In.At(1), c.In.At(2)
	dx, dWeight, dBias := c.NewLike(x), c.NewLike(weight), c.NewLike(weight)
	kernel.Norm[E]{
		X: engine.Data[E](x), Weight: engine.Data[E](weight), Centre: c.Attrs.Bool("centre"), Epsilon: c.Attrs.Float("epsilon"),
	}.Backward(engine.Data[E](dx), engine.Data[E](dWeight), engine.Data[E](dBias), engine.Data[E](g))
	return engine.Several(dx, dWeight, dBias)
}
