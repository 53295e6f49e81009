package tape_test

import (
	"testing"

	"github.com/gradtape/gradtape/internal/reference"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// TestRulesOverwriteOnlyWhatIsTheirs gives each rule that may work in place an upstream gradient that is its own, one that
// is shared, and one that the caller has asked for. Under an outer tape nothing is overwritten, so that is the oracle.
func TestRulesOverwriteOnlyWhatIsTheirs(t *testing.T) {
	leaky := func(x *tensor.Tensor) *tensor.Tensor { return ops.LeakyRelu(x, 0.1) }
	for _, f := range []func(*tensor.Tensor) *tensor.Tensor{ops.Relu, ops.Sigmoid, ops.Gelu, ops.Tanh, leaky} {
		gradients := func(x *tensor.Tensor) []*tensor.Tensor {
			tp := tape.New()
			x = tp.Watch(x)
			own, shared, asked := f(x), ops.Add(f(ops.Neg(x)), f(ops.Sin(x))), f(ops.Cos(x))
			grads, err := tp.Gradient(ops.Mul(ops.Mul(ops.Exp(own), ops.Exp(shared)), asked), x, asked)
			if err != nil {
				t.Fatal(err)
			}
			return grads
		}
		for _, size := range []int{2, 3, 4, 37, 70_001} {
			x, outer := tensor.Linspace(tensor.Float32, -2, 2, size), tape.New()
			if err := reference.Compare(gradients(x), gradients(outer.Watch(x)), 0); err != nil {
				t.Errorf("size %d: %v", size, err)
			}
			outer.Close()
		}
	}
}
