package engine

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// This file is the border between the engine and users' code, which may do anything with a tensor.

// Results turns what a user's function returned into the results of a kernel.
func (c *Call) Results(results []*tensor.Tensor) Tensors {
	if len(results) <= c.Op.Saved {
		panic(c.Errorf("the function returned %d tensors; want at least %d", len(results), c.Op.Saved+1))
	}
	var out Tensors
	for i, y := range results {
		if err := Header(y).Check(); err != nil {
			panic(c.Errorf("result %d: %w", i, err))
		}
		if Recorded(y) {
			panic(c.Errorf("result %d depends on a watched tensor that is not an input, whose gradient would be lost; "+
				"make it an input, or use ops.StopGradient if it is meant", i))
		}
		h := Header(y).Alias()
		if h.SetOrigin(Header(y).Origin); c.Scope != nil {
			h = c.Scope.Enter(h)
		}
		out.Append(Tensor(h))
	}
	return out
}

// Opaque returns x through an op that has no rule, so that differentiating the result, with respect to x or to any of
// the others, is an error with the given text.
func Opaque(name, why string, x *tensor.Tensor, others ...*tensor.Tensor) *tensor.Tensor {
	op := &Op{Name: name, Custom: true, Underivable: why, Kernel: Same}
	return Apply(op, nil, append([]*tensor.Tensor{x}, others...)...)
}

// Same is the kernel of an op that returns its first input.
func Same(c Call) Tensors { return One(Tensor(Header(c.In.At(0)).Alias())) }

// RawRuleError says why the result of an op's rule cannot be differentiated.
func RawRuleError(op string) string {
	return fmt.Sprintf("the rule of %s works on raw values, which no tape can follow; write it with ops to get higher "+
		"derivatives and forward mode, or read values through ops.StopGradient if they are meant as constants", op)
}

// UserRule returns the rule that runs a user's function. If an outer recorder is following the rule, and the function
// takes values out of its tensors, part of the higher derivative would be lost; its results are then opaque.
func UserRule(gradient func(*Frame) []*tensor.Tensor) *Rule {
	return &Rule{Reads: ReadsAll, Gradient: func(f *Frame) []*tensor.Tensor {
		w := new(witness)
		w.level = NewLevel(w)
		w.level.Forbid = w.look
		defer w.level.Close()
		seen := *f
		seen.In, seen.Out, seen.Upstream = slices.Clone(f.In), slices.Clone(f.Out), slices.Clone(f.Upstream)
		for i := range seen.In {
			seen.In[i].Value = w.follow(seen.In[i].Value)
		}
		for i := range seen.Out {
			seen.Out[i].Value, seen.Upstream[i] = w.follow(seen.Out[i].Value), w.follow(seen.Upstream[i])
		}
		grads := slices.Clone(gradient(&seen))
		w.level.Close()
		for i, g := range grads {
			if Header(g).Check() != nil {
				continue // the sweep says what is wrong
			}
			if grads[i] = Live(g); w.looked.Load() {
				grads[i] = Opaque(f.Op.Name+"Grad", RawRuleError(f.Op.Name), g, w.followed...)
			}
		}
		return grads
	}}
}

// A witness is a recorder that records nothing. It notices when Go code looks at a value that depends on its tensors.
type witness struct {
	level    *Level
	followed []*tensor.Tensor
	looked   atomic.Bool
}

// follow returns a handle on t if a recorder is following t's derivative, and otherwise t.
func (w *witness) follow(t *tensor.Tensor) *tensor.Tensor {
	if t == nil || !Recorded(t) || !t.DType().IsTrainable() {
		return t
	}
	w.followed = append(w.followed, t)
	return w.level.Wrap("Gradient", Live(t), 0)
}

func (w *witness) look() error {
	w.looked.Store(true)
	return nil
}

func (w *witness) Record(c Call) Tensors {
	out := Run(w.level.Beneath(&c))
	for i := range out.n {
		if y := out.At(i); !c.Op.NoDerivative && y.DType().IsTrainable() {
			out.set(i, w.level.Wrap(c.Op.Name, y, 0))
		}
	}
	return out
}

// Nested runs f on inputs that are on no recorder. If one is in a reuse scope, f's intermediates are made in a scope of
// their own, which ends at once, and its results are copied out.
func Nested(inputs []*tensor.Tensor, f func([]*tensor.Tensor) []*tensor.Tensor) []*tensor.Tensor {
	var parent *storage.Scope
	for _, x := range inputs {
		parent = parent.Inherit(Header(x).Scope)
	}
	if parent == nil {
		return f(inputs)
	}
	scope := parent.Another()
	defer scope.End()
	moved := make([]*tensor.Tensor, len(inputs))
	for i, x := range inputs {
		moved[i] = Tensor(scope.Borrow(Header(x)))
	}
	results := slices.Clone(f(moved))
	for i, y := range results {
		if h := Header(y); h.Check() == nil && h.Scope == scope && !Recorded(y) {
			results[i] = Tensor(h.Copy(parent))
			Header(results[i]).SetOrigin(h.Origin)
		}
	}
	return results
}
