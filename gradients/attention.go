package gradients

import (
	"math"

	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var attentionRules = table{
	"Attention": fused(inputs, attentionKernel, func(c *Context) engine.Tensors {
		return engine.Several(attentionFormula(c.g(), c.Input(0), c.Input(1), c.Input(2), c.optional(3), c.Attrs().Bool("causal")))
	}),
	"SelfAttention": fused(inputs, attentionKernel, selfAttentionFormula),
}

func attentionKernel(c *Context) engine.Tensors {
	var in engine.Tensors
	for i := range c.NumInputs() {
		in.Append(c.Input(i))
	}
	return backward.AttentionGrad(c.g(), in, c.Attrs())
}

func attentionFormula(g, q, k, v, mask *tensor.Tensor, causal bool) (dq, dk, dv *tensor.Tensor) {
	scale := 1 / math.Sqrt(float64(q.Dim(-1)))
	scores := ops.Mul(product(q, false, k, true), scale)
	if causal {
		scores = ops.Where(ops.Less(ops.ExpandDims(positions(q.Dim(-2)), 1), positions(k.Dim(-2))), math.Inf(-1), scores)
	}
	if mask != nil {
		scores = ops.Where(mask, scores, math.Inf(-1))
	}
	weights := ops.Softmax(scores, -1)
	dScores := ops.Mul(backward.SoftmaxGrad(product(g, false, v, true), weights), scale)
	return ops.MatMul(dScores, k), product(dScores, true, q, false), product(weights, true, g, false)
}

func selfAttentionFormula(c *Context) engine.Tensors {
	dims, heads := c.dims(0), c.Attrs().Int("heads")
	batch, time, depth := dims[0], dims[1], dims[2]/(3*heads)
	g := ops.Transpose(ops.Reshape(c.g(), batch, time, heads, depth), 0, 2, 1, 3)
	qkv := ops.Unstack(ops.Transpose(ops.Reshape(c.x(), batch, time, 3, heads, depth), 2, 0, 3, 1, 4), 0)
	dq, dk, dv := attentionFormula(g, qkv[0], qkv[1], qkv[2], c.optional(1), c.Attrs().Bool("causal"))
	return engine.One(ops.Reshape(ops.Transpose(ops.Stack([]*tensor.Tensor{dq, dk, dv}, 0), 1, 3, 0, 2, 4), dims...))
}

// positions returns the integers from 0 to n-1.
func positions(n int) *tensor.Tensor { return tensor.Range(tensor.Int64, 0, float64(n), 1) }
