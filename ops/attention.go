package ops

import (
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// AttentionOptions holds the options of [Attention] and [SelfAttention].
type AttentionOptions struct {
	Causal bool // query i sees only keys 0 to i
}

// Attention returns Softmax(q × kᵀ / sqrt(depth)) × v, for q [..., queries, depth], k [..., keys, depth] and
// v [..., keys, width]. The result is [..., queries, width], and the leading axes broadcast. The mask is nil, or bools that
// broadcast to [..., queries, keys], where true lets the query see the key. A query that sees no key gives zeros, with zero
// gradient. Neither the result nor its first gradient holds all the scores in memory at once.
// It panics if the sizes do not match, or depth is 0.
func Attention(q, k, v, mask *tensor.Tensor, o AttentionOptions) *tensor.Tensor {
	const op = "Attention"
	engine.CheckFloats(op, q, k, v)
	if min(q.Rank(), k.Rank(), v.Rank()) < 2 || q.Dim(-1) != k.Dim(-1) || k.Dim(-2) != v.Dim(-2) || q.Dim(-1) == 0 {
		panic(engine.Errorf(op, "q is %v, k is %v and v is %v; want [... queries depth], [... keys depth] and [... keys width], with some depth",
			q.Shape(), k.Shape(), v.Shape()))
	}
	var leading []int
	operands := [...]*tensor.Tensor{q, k, v}
	for _, t := range operands {
		var ok bool
		if leading, ok = elementwise.Join(leading, engine.Dims(t)[:t.Rank()-2]); !ok {
			panic(engine.Errorf(op, "the leading axes do not broadcast: q is %v, k is %v and v is %v", q.Shape(), k.Shape(), v.Shape()))
		}
	}
	if mask != nil {
		engine.Check(op, q, k, v, mask)
		if joined, ok := elementwise.Join(slices.Clone(leading), engine.Dims(mask)[:max(mask.Rank()-2, 0)]); ok {
			leading = joined
		}
		checkMask(op, mask, append(slices.Clone(leading), q.Dim(-2), k.Dim(-2)))
	}
	var in engine.Tensors
	for _, t := range operands {
		if dims := engine.Dims(t); !slices.Equal(dims[:len(dims)-2], leading) {
			t = BroadcastTo(t, slices.Concat(leading, dims[len(dims)-2:])...)
		}
		in.Append(t)
	}
	return runMasked(attentionOp, attr.List{attr.Bool("causal", o.Causal)}, in, mask)
}

var attentionOp = engine.FloatOp("Attention", attend[float32], attend[float64])

// SelfAttention is [Attention] with several heads, on queries, keys and values that lie side by side in qkv
// [batch, time, 3*width], as one [Linear] makes them from PyTorch's in_proj_weight. Each head takes width/heads columns of
// each, in place, and fills as many of the result [batch, time, width]. The mask is nil, or broadcasts to
// [batch, heads, time, time]. It panics if the sizes do not match, or heads does not divide the width.
func SelfAttention(qkv, mask *tensor.Tensor, heads int, o AttentionOptions) *tensor.Tensor {
	const op = "SelfAttention"
	engine.CheckFloats(op, qkv)
	if qkv.Rank() != 3 || heads < 1 || heads > qkv.Dim(2)/3 || qkv.Dim(2)%(3*heads) != 0 {
		panic(engine.Errorf(op, "qkv is %v; want [batch time 3*width], with a width that divides into %d heads", qkv.Shape(), heads))
	}
	if mask != nil {
		engine.Check(op, qkv, mask)
		checkMask(op, mask, []int{qkv.Dim(0), heads, qkv.Dim(1), qkv.Dim(1)})
	}
	return runMasked(selfAttentionOp, attr.List{attr.Int("heads", heads), attr.Bool("causal", o.Causal)}, engine.One(qkv), mask)
}

var selfAttentionOp = engine.FloatOp("SelfAttention", attend[float32], attend[float64])

func checkMask(op string, mask *tensor.Tensor, scores []int) {
	if mask.DType() != tensor.Bool {
		panic(engine.Errorf(op, "the mask is %v; want bool, with true where a query may see a key", mask.DType()))
	}
	if joined, ok := elementwise.Join(slices.Clone(scores), engine.Dims(mask)); !ok || !slices.Equal(joined, scores) {
		panic(engine.Errorf(op, "the mask is %v, which does not broadcast to the scores' %v", mask.Shape(), scores))
	}
}

func runMasked(op *engine.Op, attrs attr.List, in engine.Tensors, mask *tensor.Tensor) *tensor.Tensor {
	if mask != nil {
		in.Append(mask)
	}
	out := engine.Run(engine.Call{Op: op, Attrs: attrs, In: in})
	return out.At(0)
}

func attend[E kernel.Float](c engine.Call) engine.Tensors {
	a := backward.ReadAttention[E](&c, c.In.Len() < 3)
	if a.Empty() {
		return engine.One(c.Zeros(c.In.At(0).DType(), a.Result...))
	}
	y := c.New(c.In.At(0).DType(), a.Result...)
	a.Forward(a.HeadsOf(y, 0, 1))
	return engine.One(y)
}
