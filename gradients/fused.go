package gradients

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// fused makes the rule of a fused op, from two functions that agree on the gradients of its leading inputs. The kernel is one
// op with no rule, and runs when nothing records the backward pass. Otherwise the formula runs, which is made of ordinary
// ops, and so has every derivative.
func fused(reads engine.Reads, kernel, formula func(c *Context) engine.Tensors) *engine.Rule {
	return whole(reads, func(c *Context) []*tensor.Tensor {
		f := kernel
		if c.recorded() {
			f = formula
		}
		computed, grads := f(c), c.results()
		for i, needed := range c.frame.Needs {
			if needed {
				grads[i] = computed.At(i)
			}
		}
		return grads
	})
}

// recorded reports whether an outer recorder watches an input that the tape has kept, or an upstream gradient.
func (c *Context) recorded() bool {
	for _, in := range c.frame.In {
		if in.Value != nil && engine.Recorded(in.Value) {
			return true
		}
	}
	for _, g := range c.frame.Upstream {
		if g != nil && engine.Recorded(g) {
			return true
		}
	}
	return false
}

// optional returns the i-th input, or nil if the op was given fewer.
func (c *Context) optional(i int) *tensor.Tensor {
	if i >= c.NumInputs() {
		return nil
	}
	return c.Input(i)
}
