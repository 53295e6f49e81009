package custom_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/custom"
	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleNew() {
	// A straight-through estimator: whole numbers going forward, and the identity going back.
	truncate := custom.New("Truncate",
		func(_ attr.List, in ...*tensor.Tensor) []*tensor.Tensor {
			return []*tensor.Tensor{ops.Cast(ops.Cast(in[0], tensor.Int64), in[0].DType())}
		},
		func(c *gradients.Context) []*tensor.Tensor { return []*tensor.Tensor{c.Upstream(0)} })

	f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Square(truncate.Apply(x)) }
	value, grads := tape.ValueAndGrad(f)(tensor.Scalar(3.7))
	fmt.Println(value.Item(), grads[0].Item())
	// Output: 9 6
}

func ExampleKernel() {
	erfinv := custom.New("Erfinv",
		custom.Kernel(func(c *custom.Call[float64]) {
			y := c.NewOutput(c.InputShape(0)...)
			for i, x := range c.Input(0) {
				y[i] = math.Erfinv(x)
			}
		}),
		func(c *gradients.Context) []*tensor.Tensor {
			return []*tensor.Tensor{ops.Mul(c.Upstream(0), ops.Mul(math.SqrtPi/2, ops.Exp(ops.Square(c.Output(0)))))}
		})

	f := func(x *tensor.Tensor) *tensor.Tensor { return erfinv.Apply(x) }
	fmt.Printf("%.4f\n", tape.Grad(tape.Grad(f))(tensor.Scalar(0.5)).Item())
	// Output: 1.1807
}

func ExampleRawRule() {
	dot := custom.New("Dot",
		custom.Kernel(func(c *custom.Call[float64]) {
			sum, b := c.NewOutput(), c.Input(1)
			for i, a := range c.Input(0) {
				sum[0] += a * b[i]
			}
		}),
		custom.RawRule(func(c *custom.Context[float64]) {
			g, a, b := c.Upstream(0)[0], c.Input(0), c.Input(1)
			for i := range a {
				c.Gradient(0)[i], c.Gradient(1)[i] = g*b[i], g*a[i]
			}
		}))

	value, grads := tape.ValueAndGrad(dot.Apply)(tensor.Vector(1.0, 2), tensor.Vector(3.0, 4))
	fmt.Println(value.Item(), tensor.Values[float64](grads[0]))
	// Output: 11 [3 4]
}

func list(ts ...*tensor.Tensor) []*tensor.Tensor { return ts }

func want(t *testing.T, got *tensor.Tensor, values ...float64) {
	t.Helper()
	if have := tensor.Values[float64](got); !slices.Equal(have, values) {
		t.Errorf("got %v, want %v", have, values)
	}
}

type function = func(*tensor.Tensor) *tensor.Tensor

func unary(op *custom.Op) function {
	return func(x *tensor.Tensor) *tensor.Tensor { return op.Apply(x) }
}

func forward(f function) function {
	return func(x *tensor.Tensor) *tensor.Tensor {
		_, tangents := tape.JVP(f, list(x), list(ops.OnesLike(x)))
		return tangents[0]
	}
}

func square(_ attr.List, in ...*tensor.Tensor) []*tensor.Tensor { return list(ops.Square(in[0])) }

func squareRule(c *gradients.Context) []*tensor.Tensor {
	return list(ops.Mul(c.Upstream(0), ops.Mul(2, c.Input(0))))
}

// pick gives scale·x[at]², and the sum of x. It saves x[at].
var pick = custom.Kernel(func(c *custom.Call[float64]) {
	x, at := c.Input(0), c.InputInts(c.NumInputs() - 1)[0]
	picked, sum, saved := c.NewOutput(), c.NewOutput(), c.NewOutput(1)
	picked[0], saved[0] = c.Attrs().Float("scale")*x[at]*x[at], x[at]
	for i, v := range x {
		sum[0], x[i] = sum[0]+v, -1 // the input is a copy
	}
})

func TestSeveralOfEverything(t *testing.T) {
	rules := map[string]gradients.Rule{
		"raw": custom.RawRule(func(c *custom.Context[float64]) {
			if c.Needs(1) || c.Output(1)[0] != 6 {
				t.Errorf("the indices need a gradient, or the sum is %v", c.Output(1))
			}
			dx := c.Gradient(0)
			for i := range dx {
				dx[i] = c.Upstream(1)[0]
			}
			dx[c.InputInts(1)[0]] += c.Upstream(0)[0] * 2 * c.Attrs().Float("scale") * c.Saved(0)[0]
		}),
		"ops": func(c *gradients.Context) []*tensor.Tensor {
			if c.NumInputs() != 2 || c.NumOutputs() != 2 || c.Op() != "Pick" {
				t.Errorf("%s has %d inputs and %d outputs", c.Op(), c.NumInputs(), c.NumOutputs())
			}
			slope := ops.Mul(ops.Mul(c.Upstream(0), c.Saved(0)), 2*c.Attrs().Float("scale"))
			return list(ops.ScatterAdd(ops.BroadcastTo(c.Upstream(1), c.InputShape(0)...), c.Input(1), slope, 0), nil)
		},
	}
	for name, rule := range rules {
		op := custom.New("Pick", pick, rule).Saving(1)
		f := func(in ...*tensor.Tensor) []*tensor.Tensor { return op.Run(attr.List{attr.Float("scale", 5)}, in...) }
		for _, dtype := range []tensor.DType{tensor.BFloat16, tensor.Float32, tensor.Float64} {
			x, at := ops.Cast(tensor.Vector(1.0, 2, 3), dtype), tensor.Vector(1)
			outputs, grads := tape.VJP(f, list(x, at), nil)
			if len(outputs) != 2 || outputs[0].DType() != dtype {
				t.Fatalf("%s: %d outputs of %v", name, len(outputs), outputs[0].DType())
			}
			want(t, outputs[0], 20)
			want(t, grads[0], 1, 21, 1)
			want(t, x, 1, 2, 3)
			first := func(x *tensor.Tensor) *tensor.Tensor { return f(x, at)[0] }
			want(t, tape.Grad(first)(x), 0, 20, 0)
			if name == "ops" {
				want(t, forward(first)(x), 20)
				errtest.Panics(t, func() { tape.Grad(tape.Grad(first))(x) }, "Pick", "saved value", "from Input or Output")
				errtest.Panics(t, func() { forward(tape.Grad(first))(x) }, "saved value")
			}
		}
	}
}

func TestRawValuesHaveNoHigherDerivative(t *testing.T) {
	for _, rule := range []gradients.Rule{
		custom.RawRule(func(c *custom.Context[float32]) { c.Gradient(0)[0] = 2 * c.Input(0)[0] * c.Upstream(0)[0] }),
		func(c *gradients.Context) []*tensor.Tensor { // raw, without saying so
			return list(tensor.Scalar(2 * ops.Mul(c.Input(0), c.Upstream(0)).Item()))
		},
	} {
		f, x := unary(custom.New("Relu", square, rule)), tensor.Scalar(3.0) // "ReluGrad" has a built-in rule
		want(t, tape.Grad(f)(x), 6)
		for _, g := range []function{tape.Grad(tape.Grad(f)), forward(f), forward(tape.Grad(f))} {
			errtest.Panics(t, func() { g(x) }, "rule of Relu", "raw values", "write it with ops")
		}
		stopped := func(x *tensor.Tensor) *tensor.Tensor { return ops.Mul(x, ops.StopGradient(tape.Grad(f)(x))) }
		want(t, tape.Grad(stopped)(x), 6)
		want(t, forward(stopped)(x), 6)
		want(t, tape.Jacobian(func(x *tensor.Tensor) *tensor.Tensor { return ops.BroadcastTo(f(x), 2) })(x), 6, 6)
	}
}

func TestComplexKernel(t *testing.T) {
	turn := custom.New("Turn",
		custom.Kernel(func(c *custom.Call[complex128]) { c.NewOutput()[0] = 1i * c.Input(0)[0] }),
		custom.RawRule(func(c *custom.Context[complex128]) { c.Gradient(0)[0] = -1i * c.Upstream(0)[0] }))
	_, grads := tape.VJP(turn.Apply, list(tensor.Scalar(2.0)), list(tensor.Scalar(1+3i)))
	want(t, grads[0], 3)
	if y := turn.Apply(tensor.Scalar[complex64](1)); y.DType() != tensor.Complex64 {
		t.Errorf("the output is %v", y.DType())
	}
}

func TestCapturedTensors(t *testing.T) {
	w := tensor.NewVariable(tensor.Scalar(2.0))
	scaled := func(factor func() *tensor.Tensor) *custom.Op {
		return custom.New("Scaled",
			func(_ attr.List, in ...*tensor.Tensor) []*tensor.Tensor { return list(ops.Mul(in[0], factor())) },
			func(c *gradients.Context) []*tensor.Tensor { return list(ops.Mul(c.Upstream(0), factor())) })
	}
	tp := tape.New()
	x := tp.Read(w)
	errtest.Panics(t, func() { scaled(func() *tensor.Tensor { return x }).Apply(x) }, "not an input", "StopGradient")
	if _, err := tp.Gradient(scaled(w.Value).Apply(x), x); err == nil || !strings.Contains(err.Error(), "through Value") {
		t.Errorf("a captured variable gave %v", err)
	}

	// A rule may use a captured input.
	f := func(x *tensor.Tensor) *tensor.Tensor {
		return custom.New("Square", square, func(c *gradients.Context) []*tensor.Tensor {
			return list(ops.Mul(c.Upstream(0), ops.Mul(2, x)))
		}).Apply(x)
	}
	for _, g := range []function{tape.Grad(tape.Grad(f)), forward(forward(f)), tape.Grad(forward(f)), forward(tape.Grad(f)), tape.Hessian(f)} {
		want(t, g(tensor.Scalar(3.0)), 2)
	}
}

func TestResultsAreFresh(t *testing.T) {
	constant, w := tensor.Vector(1.0, 2), tensor.NewVariable(tensor.Vector(3.0, 4))
	op := custom.New("Both", func(_ attr.List, in ...*tensor.Tensor) []*tensor.Tensor { return list(in[0], constant) }, nil)
	scope := new(tensor.Pool).Begin()
	x := scope.Enter(w.Value())
	if out := op.Run(nil, x); out[0] == x || out[1] == constant {
		t.Error("an output is the tensor that the function returned")
	}
	scope.End()
	tp := tape.New()
	if _, err := tp.Gradient(ops.Mul(tp.Read(w), constant), tp.Read(w)); err != nil {
		t.Errorf("the op has marked its constant: %v", err)
	}
}

func TestRuleFromARegistry(t *testing.T) {
	op, x := custom.New("Squared", square, nil), list(tensor.Scalar(3.0))
	errtest.Panics(t, func() { tape.VJP(op.Apply, x, nil) }, "Squared has no gradient rule", "register one")
	errtest.Panics(t, func() { tape.JVP(op.Apply, x, x) }, "Squared has no gradient rule")
	want(t, tape.Grad(func(y *tensor.Tensor) *tensor.Tensor { op.Apply(y); return y })(x[0]), 1) // off the path

	rules := gradients.NewRegistry()
	var registered atomic.Int32
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			if rules.Register("Squared", squareRule) == nil {
				registered.Add(1)
			}
			if err := rules.Register(fmt.Sprint("Op", i), squareRule); err != nil {
				t.Error(err)
			}
			_, grads := tape.VJP(op.Apply, x, nil, tape.Rules(rules))
			want(t, grads[0], 6)
		})
	}
	group.Wait()
	if added := len(rules.Names()) - len(gradients.NewRegistry().Names()); registered.Load() != 1 || added != 17 {
		t.Errorf("one name was registered %d times, and %d were added", registered.Load(), added)
	}
	_, tangents := tape.JVP(op.Apply, x, x, tape.Rules(rules))
	want(t, tangents[0], 18)
}

func TestNameOfABuiltinOp(t *testing.T) {
	x := list(tensor.Scalar(3.0))
	replaced := tape.Rules(gradients.NewRegistry().With("Neg", func(c *gradients.Context) []*tensor.Tensor { return list(c.Upstream(0)) }))
	for _, opts := range [][]tape.Option{nil, {replaced}} {
		errtest.Panics(t, func() { tape.VJP(custom.New("Neg", square, nil).Apply, x, nil, opts...) }, "no gradient rule")
		_, grads := tape.VJP(custom.New("Neg", square, squareRule).Apply, x, nil, opts...)
		want(t, grads[0], 6)
	}
	// Cos's rule calls Neg, whose replaced rule has no part in the tangent.
	_, tangents := tape.JVP(ops.Cos, list(tensor.Scalar(math.Pi/2)), x, replaced)
	want(t, tangents[0], -3)
}

func TestMisuse(t *testing.T) {
	x := tensor.Scalar(1.0)
	returning := func(ts ...*tensor.Tensor) *custom.Op {
		return custom.New("Bad", func(attr.List, ...*tensor.Tensor) []*tensor.Tensor { return ts }, nil)
	}
	kernel := func(f func(*custom.Call[float32])) { custom.New("Bad", custom.Kernel(f), nil).Apply(x) }
	for words, f := range map[string]func(){
		"needs a name":                   func() { custom.New("", square, nil) },
		"cannot save":                    func() { returning().Saving(-1) },
		"returned 0 tensors":             func() { returning().Apply(x) },
		"want at least 2":                func() { returning(x).Saving(1).Apply(x) },
		"result 0: the tensor is nil":    func() { returning(nil).Apply(x) },
		"input 0: the tensor is nil":     func() { returning(x).Apply(nil) },
		"call Run":                       func() { returning(x, x).Apply(x) },
		"Bad: Input: asked for number 1": func() { kernel(func(c *custom.Call[float32]) { c.Input(1) }) },
		"Bad: NewOutput: shape [-1] ha":  func() { kernel(func(c *custom.Call[float32]) { c.NewOutput(-1) }) },
		"call Gradient(0)": func() {
			tape.Grad(unary(custom.New("Bad", square, custom.RawRule(func(*custom.Context[float64]) {}))))(x)
		},
	} {
		errtest.Panics(t, f, words)
	}
}
