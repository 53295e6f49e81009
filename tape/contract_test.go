package tape_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func gradient(t testing.TB, tp *tape.Tape, target *tensor.Tensor, sources ...*tensor.Tensor) []*tensor.Tensor {
	t.Helper()
	grads, err := tp.Gradient(target, sources...)
	if err != nil {
		t.Fatal(err)
	}
	return grads
}

func failure(tp *tape.Tape, target *tensor.Tensor, sources ...*tensor.Tensor) error {
	_, err := tp.Gradient(target, sources...)
	return err
}

func TestUnwatchedSource(t *testing.T) {
	tp, plain := tape.New(), tensor.Scalar(3.0)
	x := tp.Watch(plain)
	y := ops.Square(x)
	errtest.Want(t, failure(tp, y, plain), "source 0", "not watched", "Watch")
	errtest.Want(t, failure(tp, y, x, tape.New().Watch(plain)), "source 1", "not watched")
	want(t, gradient(t, tp, y, x)[0], 6) // a refused query does not use the tape up
	errtest.Want(t, failure(tp, y, x), "one-shot", "Persistent")
}

func TestUnconnectedSource(t *testing.T) {
	targets := map[string]function{
		"constant": func(*tensor.Tensor) *tensor.Tensor { return tensor.Scalar(1.0) },
		"stopped":  func(x *tensor.Tensor) *tensor.Tensor { return ops.Square(ops.StopGradient(x)) },
		"integer":  func(x *tensor.Tensor) *tensor.Tensor { return ops.Cast(ops.Cast(x, tensor.Int64), tensor.Float64) },
	}
	for _, f := range targets {
		tp := tape.New()
		x := tp.Watch(tensor.Vector(1.0, 2))
		errtest.Want(t, failure(tp, f(x), x), "does not depend on source 0", "ZerosIfUnconnected")
		want(t, tape.Grad(f)(tensor.Vector(1.0, 2)), 0, 0)
	}
}

func TestBadRules(t *testing.T) {
	cases := []struct {
		grads []*tensor.Tensor
		words []string
	}{
		{nil, []string{"0 gradients for 1 inputs", "return one for each"}},
		{list(nil), []string{"nil for input 0", "return zeros"}},
		{list(tensor.Scalar(1.0)), []string{"shape [] for input 0, which is [2]", "sum over"}},
		{list(tensor.Vector[float32](1, 2)), []string{"dtype float32", "Cast"}},
		{list(new(tensor.Tensor)), []string{"input 0", "zero Tensor"}},
	}
	for _, c := range cases {
		rules := tape.Rules(gradients.NewRegistry().With("Exp", func(*gradients.Context) []*tensor.Tensor { return c.grads }))
		x := list(tensor.Vector(1.0, 2))
		errtest.Panics(t, func() { tape.VJP(ops.Exp, x, nil, rules) }, append(c.words, "Exp")...)
		errtest.Panics(t, func() { tape.JVP(ops.Exp, x, x, rules) }, append(c.words, "Exp")...)
	}
}

func TestRuleThatPanics(t *testing.T) {
	var misbehave func(c *gradients.Context)
	rules := gradients.NewRegistry().With("Exp", func(c *gradients.Context) []*tensor.Tensor {
		misbehave(c)
		return list(ops.Mul(c.Upstream(0), c.Output(0)))
	})
	tp := tape.New(tape.Persistent(), tape.Rules(rules))
	defer tp.Close()
	x := tp.Watch(tensor.Vector(0.0, 0))
	y := ops.Square(ops.Exp(x))

	misbehave = func(c *gradients.Context) { ops.Reshape(c.Input(0), 3) }
	errtest.Want(t, failure(tp, y, x), "in the rule of Exp", "Reshape")
	misbehave = func(c *gradients.Context) { c.Input(1) }
	errtest.Want(t, failure(tp, y, x), "input 1, but the op has 1")
	misbehave = func(*gradients.Context) { panic("a bug") }
	func() {
		defer func() {
			if r := recover(); r != "a bug" {
				t.Errorf("recovered %v, want the rule's own panic", r)
			}
		}()
		_ = failure(tp, y, x)
	}()
	misbehave = func(*gradients.Context) {}
	want(t, gradient(t, tp, y, x)[0], 2, 2)
}

func TestOwnGradient(t *testing.T) {
	tp := tape.New(tape.Persistent(), tape.ZerosIfUnconnected())
	defer tp.Close()
	x := tp.Watch(tensor.Scalar(2.0))
	y := cube(x)
	g := gradient(t, tp, y, x)[0]
	errtest.Want(t, failure(tp, ops.Add(y, g), x), "this same tape", "nest two tapes")
	want(t, gradient(t, tp, ops.Mul(x, ops.StopGradient(g)), x)[0], 12)

	later := tape.New()
	seed := later.Watch(tensor.Scalar(1.0))
	grads, err := tp.Query(tape.Query{Targets: list(y), Seeds: list(seed), Sources: list(x)})
	if err != nil {
		t.Fatal(err)
	}
	want(t, gradient(t, later, grads[0], seed)[0], 12)
	errtest.Want(t, failure(tp, grads[0], x), "this same tape")

	captured := tape.Hook(x, func(g *tensor.Tensor) *tensor.Tensor { return ops.Mul(g, x) })
	errtest.Want(t, failure(tp, gradient(t, tp, cube(captured), x)[0], x), "this same tape")
}

func TestVariableMetAsConstant(t *testing.T) {
	type use = func(tp *tape.Tape, base tensor.Reader, v *tensor.Variable) *tensor.Tensor
	value, stranger := []string{"through Value", "StopGradient"}, []string{"another tape", "Within", "StopGradient"}
	cases := map[string]struct {
		target use
		words  []string
	}{
		"Value": {func(tp *tape.Tape, _ tensor.Reader, v *tensor.Variable) *tensor.Tensor {
			return ops.Mul(tp.Read(v), ops.Exp(ops.Reshape(v.Value(), 1)))
		}, value},
		"Value before Read": {func(tp *tape.Tape, _ tensor.Reader, v *tensor.Variable) *tensor.Tensor {
			return ops.Mul(tp.Watch(tensor.Scalar(1.0)), v.Value())
		}, value},
		"watched Value": {func(tp *tape.Tape, _ tensor.Reader, v *tensor.Variable) *tensor.Tensor {
			return ops.Mul(tp.Read(v), tp.Watch(v.Value()))
		}, value},
		"Value alone": {func(_ *tape.Tape, _ tensor.Reader, v *tensor.Variable) *tensor.Tensor { return ops.Exp(v.Value()) }, value},
		"inner tape": {func(tp *tape.Tape, base tensor.Reader, v *tensor.Variable) *tensor.Tensor {
			inner := tape.New(tape.Within(base))
			x := inner.Watch(tensor.Scalar(1.0))
			return ops.Mul(tp.Read(v), gradient(t, inner, ops.Mul(x, inner.Read(v)), x)[0])
		}, stranger},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			scope := new(tensor.Pool).Begin()
			defer scope.End()
			for _, base := range []tensor.Reader{nil, scope} {
				tp, v := tape.New(tape.Within(base), tape.ZerosIfUnconnected()), tensor.NewVariable(tensor.Scalar(2.0))
				y := c.target(tp, base, v)
				errtest.Want(t, failure(tp, y, tp.Read(v)), c.words...)
			}
		})
	}
}

func TestVariableMetThroughAnOuterTape(t *testing.T) {
	v := tensor.NewVariable(tensor.Scalar(2.0))
	outer, inner := tape.New(), tape.New()
	y := ops.Mul(inner.Watch(tensor.Scalar(1.0)), outer.Read(v))
	errtest.Want(t, failure(inner, ops.Mul(y, inner.Read(v)), inner.Read(v)), "another tape")
}

func TestHonestConstants(t *testing.T) {
	v, other := tensor.NewVariable(tensor.Scalar(2.0)), tensor.NewVariable(tensor.Scalar(5.0))
	earlier := tape.New()
	state := ops.Square(earlier.Read(v))
	earlier.Close()
	old := v.Value()
	v.Assign(tensor.Scalar(3.0))
	for _, constant := range list(state, old, other.Value(), ops.StopGradient(v.Value())) {
		tp := tape.New()
		want(t, gradient(t, tp, ops.Mul(tp.Read(v), constant), tp.Read(v))[0], constant.Item())
	}
}

func TestGradientPenalty(t *testing.T) {
	w := tensor.NewVariable(tensor.Vector(1.0, 2))
	outer := tape.New()
	inner := tape.New(tape.Within(outer))
	x := inner.Watch(tensor.Vector(3.0, 4))
	score := ops.Sum(ops.Mul(inner.Read(w), ops.Square(x)))
	penalty := ops.Sum(ops.Square(gradient(t, inner, score, x)[0])) // the inner tape has closed
	grads, err := outer.VariableGradients(ops.Add(score, penalty), w)
	if err != nil {
		t.Fatal(err)
	}
	want(t, grads[0], 9+8*9, 16+8*2*16) // x² + 8wx²
}

func TestVariableAssignedBeforeTheQuery(t *testing.T) {
	v, tp := tensor.NewVariable(tensor.Vector(1.0, 2)), tape.New()
	y := ops.Square(tp.Read(v))
	v.Assign(tensor.Vector(10.0, 20))
	want(t, tp.Read(v), 1, 2)
	want(t, gradient(t, tp, y, tp.Read(v))[0], 2, 4)
}

func TestVariableGradients(t *testing.T) {
	a, b, count := tensor.NewVariable(tensor.Scalar(2.0)), tensor.NewVariable(tensor.Scalar(3.0)), tensor.NewVariable(tensor.Scalar(1))
	tp := tape.New(tape.Persistent())
	_, err := tp.VariableGradients(tensor.Scalar(1.0))
	errtest.Want(t, err, "no variable", "Tape.Read")
	y := ops.Mul(ops.Mul(tp.Read(b), tp.Read(a)), ops.Mul(tp.Read(b), ops.Cast(tp.Read(count), tensor.Float64)))
	if !slices.Equal(tp.Variables(), []*tensor.Variable{b, a}) {
		t.Error("the variables are not the trainable ones, in the order of their first reads")
	}
	for _, asked := range [][]*tensor.Variable{tp.Variables(), {a}, {a, b, a}} {
		grads, err := tp.VariableGradients(y, asked...)
		if err != nil || len(grads) != len(asked) {
			t.Fatalf("got %d gradients and %v", len(grads), err)
		}
		for i, g := range grads {
			want(t, g, map[*tensor.Variable]float64{a: 9, b: 12}[asked[i]])
		}
	}
	_, err = tp.Gradient(y)
	errtest.Want(t, err, "no source")
	_, err = tp.VariableGradients(y, a, count)
	errtest.Want(t, err, "variable 1", "not watched")
	_, err = tp.VariableGradients(y, nil)
	errtest.Want(t, err, "nil")
	tp.Close()
	_, err = tp.VariableGradients(y)
	errtest.Want(t, err, "closed")
}

func TestWatch(t *testing.T) {
	outer, inner, closed := tape.New(), tape.New(), tape.New()
	closed.Close()
	x := inner.Watch(tensor.Scalar(1.0))
	if inner.Watch(x) != x {
		t.Error("Watch is not the identity on the tape's own tensor")
	}
	errtest.Panics(t, func() { outer.Watch(x) }, "made after", "outer tape first")
	errtest.Panics(t, func() { outer.Watch(tensor.Scalar(1)) }, "int64", "Cast")
	errtest.Panics(t, func() { outer.Watch(nil) }, "nil")
	errtest.Panics(t, func() { closed.Watch(tensor.Scalar(1.0)) }, "closed")
	errtest.Want(t, tensor.Try(func() {
		for {
			x = tape.New().Watch(x)
		}
	}), "64", "Close")
}

func TestReset(t *testing.T) {
	tp, v := tape.New(tape.ZerosIfUnconnected()), tensor.NewVariable(tensor.Scalar(2.0))
	old := ops.Square(tp.Read(v))
	other := tape.New()
	v.Assign(tensor.Scalar(5.0))
	for range 2 { // before a query, and after one
		tp.Reset()
		errtest.Want(t, failure(tp, old, old), "not watched")
		unused := tp.Watch(other.Watch(old)) // the tape is now the inner one
		grads := gradient(t, tp, ops.Mul(old, ops.Square(tp.Read(v))), tp.Read(v), unused)
		want(t, grads[0], 40)
		want(t, grads[1], 0)
	}
}

func TestSeeds(t *testing.T) {
	tp := tape.New(tape.Persistent())
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 2))
	y, z := ops.Square(x), ops.Sum(x)
	grads, err := tp.Query(tape.Query{
		Targets: list(y, z, y, x), Seeds: list(tensor.Vector(10.0, 100), nil, x, tensor.Vector(0.5, 0.5)), Sources: list(x, y),
	})
	if err != nil {
		t.Fatal(err)
	}
	want(t, grads[0], 23.5, 409.5)
	want(t, grads[1], 11, 102)
	for words, q := range map[string]tape.Query{
		"1 targets but 2 seeds":   {Targets: list(y), Seeds: list(y, y)},
		"but its target is":       {Targets: list(y), Seeds: list(z)},
		"seed 0: the tensor is a": {Targets: list(y), Seeds: list(new(tensor.Tensor))},
		"target 0: the tensor is": {Targets: list(nil)},
		"source 0: the tensor is": {Targets: list(y), Sources: list(nil)},
	} {
		_, err := tp.Query(q)
		errtest.Want(t, err, words)
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	tp, reached := tape.New(tape.Persistent()), 0
	x := tp.Watch(tensor.Vector(1.0, 2))
	y := tape.Hook(x, func(*tensor.Tensor) *tensor.Tensor { reached++; return nil })
	y = tape.Hook(ops.Square(y), func(*tensor.Tensor) *tensor.Tensor { cancel(); return nil })
	q := tape.Query{Targets: list(y), Sources: list(x)}
	if _, err := tp.QueryContext(ctx, q); !errors.Is(err, context.Canceled) || reached > 0 {
		t.Errorf("got %v, with %d later rules run", err, reached)
	}
	want(t, gradient(t, tp, y, x)[0], 2, 4)

	once := tape.New()
	x = once.Watch(tensor.Scalar(1.0))
	if _, err := once.QueryContext(ctx, tape.Query{Targets: list(x), Sources: list(x)}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	want(t, gradient(t, once, x, x)[0], 1)
}
