package gradients_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// Guided backpropagation lets only positive gradients back through Relu.
func ExampleRegistry_With() {
	guided := gradients.NewRegistry().With("Relu", func(c *gradients.Context) []*tensor.Tensor {
		return []*tensor.Tensor{ops.Mul(ops.Relu(c.Upstream(0)), ops.Sign(c.Output(0)))}
	})
	f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Mul(ops.Relu(x), tensor.Vector(2.0, -3, 4)) }
	x := tensor.Vector(1.0, 1, -1)

	_, grads := tape.ValueAndGrad(f, tape.Rules(guided))(x)
	fmt.Println(tensor.Values[float64](grads[0]), tensor.Values[float64](tape.Grad(f)(x)))
	// Output: [2 0 0] [2 -3 0]
}

func TestRegistry(t *testing.T) {
	r, rule := gradients.NewRegistry(), func(*gradients.Context) []*tensor.Tensor { return nil }
	if err := r.Register("Mine", rule); err != nil {
		t.Fatal(err)
	}
	for _, op := range []string{"Mine", "Relu"} {
		if err := r.Register(op, rule); err == nil || !strings.Contains(err.Error(), "has a rule already; use With") {
			t.Errorf("a second registration of %s gave %v", op, err)
		}
	}
	if r.Register("Other", nil) == nil || tensor.Try(func() { r.With("Relu", nil) }) == nil {
		t.Error("a nil rule was taken")
	}
	copied := r.With("Other", rule)
	for registry, want := range map[*gradients.Registry][]string{
		gradients.NewRegistry(): {"Relu"}, r: {"Mine", "Relu"}, copied: {"Mine", "Other", "Relu"},
	} {
		for _, op := range []string{"Mine", "Other", "Relu"} {
			_, found := registry.Lookup(op)
			if _, listed := slices.BinarySearch(registry.Names(), op); found != listed || found != slices.Contains(want, op) {
				t.Errorf("in the registry of %v, %s is found: %t, and listed: %t", want, op, found, listed)
			}
		}
	}
}

// A built-in rule that a user's rule calls must give whole gradients, where the tape would have taken pieces.
func TestWrappingEveryBuiltinRule(t *testing.T) {
	wrapped := gradients.NewRegistry()
	for _, op := range wrapped.Names() {
		rule, _ := wrapped.Lookup(op)
		wrapped = wrapped.With(op, rule)
	}
	f := func(x *tensor.Tensor) *tensor.Tensor {
		return ops.Mul(ops.Tanh(ops.Slice(x, 0, 1, 3)), ops.Softmax(ops.Gather(x, tensor.Vector(2, 0), 0), 0))
	}
	x := []*tensor.Tensor{tensor.Vector(1.0, 2, 3)}
	_, got := tape.HVP(f, x, x, tape.Rules(wrapped))
	_, want := tape.HVP(f, x, x)
	if miss := ops.Max(ops.Abs(ops.Sub(got[0], want[0]))).Item(); !(miss < 1e-12) {
		t.Errorf("got %v, want %v", got[0], want[0])
	}
}
