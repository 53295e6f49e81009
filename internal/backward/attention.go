package backward

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// An AttentionCall is the checked call of an attention op, or of its gradient. Its inputs are q, k and v, with the same
// leading axes, or the one tensor that packs them; then the mask, if any; and last the gradient's upstream.
type AttentionCall[E kernel.Float] struct {
	kernel.Attention[E]
	Result []int // the shape
	packed bool
}

// ReadAttention returns the attention that a call describes.
func ReadAttention[E kernel.Float](c *engine.Call, packed bool) *AttentionCall[E] {
	a := &AttentionCall[E]{packed: packed}
	q, next := engine.Dims(c.In.At(0)), 3
	a.Result, a.Causal = slices.Clone(q), c.Attrs.Bool("causal")
	leading := q[:len(q)-2]
	a.Examples, a.Heads, a.Queries = engine.Count(leading), 1, q[len(q)-2]
	if packed {
		a.Heads, a.Keys, next = c.Attrs.Int("heads"), a.Queries, 1
		a.Depth = q[2] / (3 * a.Heads)
		a.ValueDepth = a.Depth
	} else {
		a.Keys, a.Depth, a.ValueDepth = c.In.At(1).Dim(-2), q[len(q)-1], c.In.At(2).Dim(-1)
	}
	a.Result[len(q)-1] = a.Heads * a.ValueDepth
	if a.Q, a.K, a.V = a.split(&c.In); next < c.In.Len() && c.In.At(next).DType() == tensor.Bool {
		full := slices.Clone(leading)
		if packed {
			full = append(full, a.Heads)
		}
		mask := c.In.At(next)
		a.Mask = &kernel.Mask{Data: engine.Data[bool](mask), Dims: engine.Dims(mask), Full: append(full, a.Queries, a.Keys)}
	}
	return a
}

// Empty reports whether the result and the gradients are all zeros, because there is nothing to weigh.
func (a *AttentionCall[E]) Empty() bool { return a.Keys == 0 || engine.Count(a.Result) == 0 }

// HeadsOf returns the heads of t [..., rows, columns], which has as many parts side by side as parts says.
func (a *AttentionCall[E]) HeadsOf(t *tensor.Tensor, part, parts int) kernel.Heads[E] {
	data, row := engine.Data[E](t), t.Dim(-1)
	return kernel.Heads[E]{Data: data[min(part*row/parts, len(data)):], Example: t.Dim(-2) * row, Head: row / parts / a.Heads, Row: row}
}

// split returns the heads of the inputs, or of their gradients.
func (a *AttentionCall[E]) split(ts *engine.Tensors) (q, k, v kernel.Heads[E]) {
	if qkv := ts.At(0); a.packed {
		return a.HeadsOf(qkv, 0, 3), a.HeadsOf(qkv, 1, 3), a.HeadsOf(qkv, 2, 3)
	}
	return a.HeadsOf(ts.At(0), 0, 1), a.HeadsOf(ts.At(1), 0, 1), a.HeadsOf(ts.At(2), 0, 1)
}

// AttentionGrad returns the gradients of the float inputs of ops.Attention, or of ops.SelfAttention if there is one. It has
// no rule, and serves a backward pass that nothing records.
func AttentionGrad(g *tensor.Tensor, in engine.Tensors, attrs attr.List) engine.Tensors {
	in.Append(g)
	return engine.Run(engine.Call{Op: attentionGradOp, Attrs: attrs, In: in})
}

var attentionGradOp = engine.FloatOp("AttentionGrad", attentionGrad[float32], attentionGrad[float64])

func attentionGrad[E kernel.Float](c engine.Call) engine.Tensors {
	a, count := ReadAttention[E](&c, c.In.Len() <= 3), 3
	if a.packed {
		count = 1
	}
	var grads engine.Tensors
	for i := range count {
		if grads.Append(c.NewLike(c.In.At(i))); a.Empty() {
			clear(engine.Data[E](grads.At(i)))
		}
	}
	if !a.Empty() {
		dq, dk, dv := a.split(&grads)
		a.Backward(dq, dk, dv, a.HeadsOf(c.In.At(c.In.Len()-1), 0, 1))
	}
	return grads
}
