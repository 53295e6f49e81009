package checker_test

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/custom"
	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

type (
	T     = *tensor.Tensor
	unary = func(T) T
)

func normal(dtype tensor.DType, shape ...int) T {
	return tensor.NewGenerator(uint64(len(shape))).Normal(dtype, 0, 1, shape...)
}

// spoilt returns the identity, with a rule that passes the upstream gradient through wrong.
func spoilt(wrong unary) unary {
	op := custom.New("Spoilt", func(_ attr.List, x ...T) []T { return x }, func(c *gradients.Context) []T { return []T{wrong(c.Upstream(0))} })
	return func(x T) T { return op.Apply(x) }
}

func times(factor float64) unary { return func(x T) T { return ops.Mul(x, factor) } }

func plus(offset float64) unary { return func(x T) T { return ops.Add(x, offset) } }

func castTo(dtype tensor.DType) unary { return func(x T) T { return ops.Cast(x, dtype) } }

func chain(fs ...unary) unary {
	return func(x T) T {
		for _, f := range fs {
			x = f(x)
		}
		return x
	}
}

func total(x T) T { return ops.Sum(x) }

// verdict runs a check, and stops the test unless it gives the wanted verdict.
func verdict(t *testing.T, want checker.Verdict, f unary, x T, opts ...checker.Option) *checker.Report {
	t.Helper()
	r, err := checker.Check(f, []T{x}, opts...)
	if err != nil || r.Verdict != want {
		t.Fatalf("got %v, %v; want %v", r, err, want)
	}
	return r
}

// Each function here passes, and fails once its gradient is off by 1%.
func TestHardButSmooth(t *testing.T) {
	x := tensor.Vector(0.3, -1.2, 2.5)
	for name, c := range map[string]struct {
		f unary
		x T
	}{
		"cancellation":        {chain(ops.Sin, plus(1e8), plus(-1e8)), x},
		"float32 inside":      {chain(castTo(tensor.Float32), ops.Sin, castTo(tensor.Float64)), x},
		"tiny outputs":        {chain(ops.Sin, times(1e-30)), x},
		"huge outputs":        {chain(ops.Sin, times(1e200)), x},
		"tiny inputs":         {ops.Log, tensor.Vector(1e-100, 3e-200)},
		"tiny in a wide sine": {chain(plus(1), ops.Sin), tensor.Vector(1e-100, 3e-20)},
		"huge inputs":         {ops.Sqrt, tensor.Vector(1e100, 3e200)},
		"sine of a billion":   {ops.Sin, tensor.Vector(1e9, 3e9)},
		"a small ripple":      {func(x T) T { return ops.Add(x, chain(times(1e6), ops.Sin, times(1e-6))(x)) }, x},
		"a steep step":        {chain(times(1e6), ops.Tanh), tensor.Vector(1e-7, 0)},
		"saturated in part":   {ops.Erf, tensor.Vector(0.5, 5, 7, 30)},
		"stationary in part":  {ops.Cos, tensor.Vector(0, math.Pi, 1)},
		"float16":             {ops.Tanh, ops.Cast(x, tensor.Float16)},
		"bfloat16":            {ops.Tanh, ops.Cast(x, tensor.BFloat16)},
		"complex64":           {ops.Abs, tensor.Vector[complex64](1+2i, -0.5i)},
		"an inner gradient":   {tape.Grad(chain(ops.Sin, ops.Square)), x},
		"many":                {chain(ops.Tanh, total), normal(tensor.Float32, 30, 40)},
		"many near corners":   {chain(ops.Relu, total), normal(tensor.Float64, 5000)},
		"many of mixed scale": {ops.Log, ops.Exp(ops.Mul(normal(tensor.Float64, 1000), 4))},
	} {
		t.Run(name, func(t *testing.T) {
			verdict(t, checker.Pass, c.f, c.x, checker.ForwardMode())
			if r := verdict(t, checker.Fail, chain(spoilt(times(1.01)), c.f), c.x); len(r.Culprits) != 1 || r.Culprits[0].Op != "Spoilt" {
				t.Errorf("the blame is wrong: %v", r)
			}
		})
	}
}

func TestZeroGradientsPass(t *testing.T) {
	x := tensor.Vector(0.3, -1.2, 2.5)
	verdict(t, checker.Pass, chain(func(x T) T { return ops.Softmax(x, 0) }, total, plus(-1)), x)
	verdict(t, checker.Pass, func(x T) T { return ops.Log(ops.Div(x, x)) }, x)
	verdict(t, checker.Pass, chain(ops.Exp, plus(1), ops.Log), tensor.Scalar(-40.0))
	verdict(t, checker.Pass, func(x T) T { return ops.Mul(x, ops.Square(x)) }, tensor.Scalar(0.0))
	verdict(t, checker.Pass, func(T) T { return tensor.Scalar(1.0) }, x)
	verdict(t, checker.Pass, ops.Floor, tensor.Scalar(1e6+0.5))
}

func TestFindings(t *testing.T) {
	gen := tensor.NewGenerator(0)
	many := tensor.Values[float64](normal(tensor.Float64, 1000))
	with := func(x float64) T { return tensor.Vector(slices.Replace(slices.Clone(many), 700, 701, x)...) }
	for name, c := range map[string]struct {
		f       unary
		x       T
		finding checker.Finding
		index   int
	}{
		"corner":           {ops.Abs, tensor.Vector(1.0, 0), checker.Corner, 1},
		"hidden corner":    {func(x T) T { return ops.Sub(ops.Relu(x), ops.Relu(ops.Neg(x))) }, tensor.Vector(1.0, 0), checker.Corner, 1},
		"corner in many":   {chain(ops.Abs, total), with(0), checker.Corner, 700},
		"jump":             {ops.Floor, tensor.Vector(0.5, 2), checker.Jump, 1},
		"jump on a stair":  {ops.Floor, tensor.Vector(0.5, 173200), checker.Jump, 1},
		"beyond fractions": {ops.Floor, tensor.Vector(1e20), checker.Corner, 0},
		"small jump":       {func(x T) T { return ops.Add(x, ops.Mul(ops.Floor(x), 1e-7)) }, tensor.Vector(0.5, 2), checker.Jump, 1},
		"jump in many":     {ops.Floor, with(2), checker.Jump, 700},
		"NaN input":        {ops.Sin, tensor.Vector(1, math.NaN()), checker.NonFinite, 1},
		"NaN in many":      {ops.Sin, with(math.NaN()), checker.NonFinite, 700},
		"infinite slope":   {ops.Sqrt, tensor.Vector(1.0, 0), checker.NonFinite, 1},
		"faint":            {chain(ops.Sin, plus(1e15)), tensor.Vector(1.0), checker.Faint, 0},
		"absorbed":         {chain(plus(1e20), plus(-1e20)), tensor.Vector(1.0), checker.Faint, 0},
		"too fast to step": {ops.Sin, tensor.Vector(1e15), checker.Faint, 0},
		"random":           {func(x T) T { return ops.Mul(x, gen.Normal(tensor.Float64, 0, 1)) }, tensor.Vector(1.0), checker.Nondeterministic, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := verdict(t, checker.Inconclusive, c.f, c.x)
			if e := r.Elements[0]; e.Finding != c.finding || !slices.Equal(e.Index, []int{c.index}) || !strings.Contains(r.String(), c.finding.String()) {
				t.Fatalf("got %v\nwant %v at %d", r, c.finding, c.index)
			}
			if c.x.Size() > 1 {
				verdict(t, checker.Pass, c.f, c.x, checker.Tolerate(c.finding))
				verdict(t, checker.Fail, chain(spoilt(plus(1)), c.f), c.x, checker.Tolerate(c.finding))
			}
		})
	}
}

func TestWrongAmongManyCorners(t *testing.T) {
	x := ops.Relu(normal(tensor.Float64, 1000))
	verdict(t, checker.Inconclusive, ops.Relu, x)
	verdict(t, checker.Pass, ops.Relu, x, checker.Tolerate(checker.Corner))
	verdict(t, checker.Fail, chain(spoilt(times(1.01)), ops.Relu), x)
}

func TestWrongBesideAHugeOutput(t *testing.T) {
	f := chain(spoilt(func(g T) T { return ops.Mul(g, tensor.Vector(1, 1.01)) }), ops.Exp)
	verdict(t, checker.Fail, f, tensor.Vector(50.0, 0))
}

func TestComparingNothingIsNoPass(t *testing.T) {
	r := verdict(t, checker.Inconclusive, total, tensor.Zeros(tensor.Float64, 0, 3))
	if !strings.Contains(r.String(), "nothing to compare") {
		t.Errorf("the report does not say why: %v", r)
	}
	verdict(t, checker.Inconclusive, func(x T) T { return ops.Slice(x, 0, 0, 0) }, tensor.Vector(1.0))
	verdict(t, checker.Inconclusive, ops.Abs, tensor.Scalar(0.0), checker.Tolerate(checker.Corner))
	verdict(t, checker.Inconclusive, ops.Log, tensor.Scalar(-1.0), checker.Tolerate(checker.NonFinite))
}

func TestNarrowFunctions(t *testing.T) {
	for dtype, factor := range map[tensor.DType]float64{tensor.Float32: 1.01, tensor.Float16: 1.5, tensor.BFloat16: -1} {
		t.Run(dtype.String(), func(t *testing.T) {
			constant := tensor.Full(dtype, 1.5)
			f := func(x T) T { return ops.Square(ops.Mul(x, constant)) }
			x := ops.Cast(tensor.Vector(0.7, -1.2, 2.5), dtype)
			if r := verdict(t, checker.Pass, f, x); r.Precision != dtype || !strings.Contains(r.String(), "in "+dtype.String()) {
				t.Errorf("the report does not state the precision: %v", r)
			}
			verdict(t, checker.Fail, chain(spoilt(times(factor)), f), x)
		})
	}
}

func TestSeveralInputsAndOutputs(t *testing.T) {
	f := func(x ...T) []T {
		return []T{ops.Gather(x[0], x[1], 0), ops.Less(x[0], 0), ops.Mul(ops.Exp(x[0]), x[2])}
	}
	inputs := []T{normal(tensor.Float32, 4), tensor.Vector(3, 0, 3), normal(tensor.Float32, 2, 1)}
	checker.Assert(t, f, inputs, checker.Order(3), checker.ForwardMode())
}

func TestInputsOnATapeAndInAScope(t *testing.T) {
	var pool tensor.Pool
	scope := pool.Begin()
	defer scope.End()
	tp := tape.New()
	defer tp.Close()
	verdict(t, checker.Pass, ops.Sin, tp.Watch(ops.Exp(scope.Enter(normal(tensor.Float64, 5)))))
	constant := scope.Enter(normal(tensor.Float64, 5))
	verdict(t, checker.Fail, chain(func(x T) T { return ops.Mul(x, constant) }, spoilt(ops.Neg)), normal(tensor.Float64, 5))
}

func TestRepeatsFromItsSeed(t *testing.T) {
	run := func(seed uint64) *checker.Report {
		return verdict(t, checker.Fail, chain(spoilt(ops.Neg), ops.Sin), normal(tensor.Float64, 500), checker.Seed(seed))
	}
	if a, b := run(1), run(1); !reflect.DeepEqual(a, b) {
		t.Errorf("one seed gave\n%v\nand\n%v", a, b)
	}
	if reflect.DeepEqual(run(1).Elements, run(2).Elements) {
		t.Error("two seeds gave one report")
	}
}

func TestMethodAndCost(t *testing.T) {
	x := ops.Add(ops.Abs(normal(tensor.Float64, 1000)), 0.1)
	if r := verdict(t, checker.Pass, ops.Exp, x); r.Method != checker.ByDirection || r.Evaluations > 40 || r.Agreed != 1000 {
		t.Errorf("want a few evaluations along a direction: %v", r)
	}
	if r := verdict(t, checker.Pass, ops.Exp, x, checker.EveryElement()); r.Method != checker.ByElement || r.Evaluations > 2010 {
		t.Errorf("want two evaluations for each element: %v", r)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	calls := 0
	_, err := checker.Check(func(x T) T {
		if calls++; calls == 10 {
			cancel()
		}
		return ops.Sin(x)
	}, []T{normal(tensor.Float32, 100)}, checker.Context(ctx))
	if !errors.Is(err, context.Canceled) || calls > 10 {
		t.Errorf("got %v after %d calls, want a cancellation after 10", err, calls)
	}
}

func TestErrors(t *testing.T) {
	x := []T{tensor.Vector(1.0, 2)}
	of := func(_ *checker.Report, err error) error { return err }
	for want, err := range map[string]error{
		"takes 1 inputs, but there are 2":     of(checker.Check(ops.Sin, []T{x[0], x[0]})),
		"none of the 0 inputs":                of(checker.Check(ops.AddN, nil)),
		"none of the 1 inputs":                of(checker.Check(ops.Neg, []T{tensor.Vector(1, 2)})),
		"no float or complex output":          of(checker.Check(ops.IsNaN, x)),
		"input 0: the tensor is nil":          of(checker.Check(ops.Sin, []T{nil})),
		"result 0: the tensor is nil":         of(checker.Check(func(T) T { return nil }, x)),
		"the function is nil":                 of(checker.Check(unary(nil), x)),
		"Reshape":                             of(checker.Check(func(x T) T { return ops.Reshape(x, 3) }, x)),
		"check_test.go":                       of(checker.Check(func(T) T { panic("boom") }, x)),
		"index out of range":                  of(checker.Check(spoilt(func(g T) T { return x[g.Size()] }), x)),
		"Spoilt: the rule returned shape []":  of(checker.Check(spoilt(total), x)),
		"at order 2":                          of(checker.Check(rawCube(3), x, checker.Order(2))),
		"the order is 0":                      of(checker.Check(ops.Sin, x, checker.Order(0))),
		"the registry is nil":                 of(checker.Check(ops.Sin, x, checker.Rules(nil))),
		"can be tolerated, not [mismatch]":    of(checker.Check(ops.Sin, x, checker.Tolerate(checker.Mismatch))),
		"read no float or complex variable":   of(checker.CheckModel(func(tensor.Reader, ...T) T { return x[0] }, nil)),
		"only a first order, in reverse mode": of(checker.CheckSlice(rosenbrock, rosenbrockGradient, nil, checker.Order(2))),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

// rawCube returns x³ as a kernel on float32 slices, whose rule is right if factor is 3.
func rawCube(factor float32) unary {
	op := custom.New("Cube", custom.Kernel(func(c *custom.Call[float32]) {
		y := c.NewOutput(c.InputShape(0)...)
		for i, x := range c.Input(0) {
			y[i] = x * x * x
		}
	}), custom.RawRule(func(c *custom.Context[float32]) {
		grad, upstream := c.Gradient(0), c.Upstream(0)
		for i, x := range c.Input(0) {
			grad[i] = factor * x * x * upstream[i]
		}
	}))
	return func(x T) T { return op.Apply(x) }
}

func TestFloat32Kernel(t *testing.T) {
	for _, x := range []T{normal(tensor.Float32, 100), normal(tensor.Float64, 100), normal(tensor.Float32, 2000)} {
		if r := verdict(t, checker.Pass, chain(ops.Sin, rawCube(3)), x); r.Precision != tensor.Float32 {
			t.Errorf("the report does not state the precision: %v", r)
		}
		verdict(t, checker.Fail, chain(ops.Sin, rawCube(3.03)), x)
	}
}
