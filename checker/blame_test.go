package checker_test

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/custom"
	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func copied(x T) T { return tensor.New(tensor.Values[float64](x), x.Shape()...) }

func TestBlameGivesTheCall(t *testing.T) {
	var want checker.Culprit
	// here notes that the culprit is called on its caller's line.
	here := func(x T, cause checker.Cause, op string) T {
		want = checker.Culprit{Cause: cause, Op: op}
		_, want.File, want.Line, _ = runtime.Caller(1)
		return x
	}
	rules := gradients.NewRegistry().With("Sin", func(c *gradients.Context) []T { return []T{c.Upstream(0)} })
	for name, f := range map[string]unary{
		"a rule":       func(x T) T { return ops.Exp(here(ops.Sin(ops.Cos(x)), checker.WrongRule, "Sin")) },
		"StopGradient": func(x T) T { return ops.Mul(x, here(ops.StopGradient(x), checker.Cut, "StopGradient")) },
		"a copy":       func(x T) T { return here(ops.Mul(ops.Exp(x), ops.Cos(copied(x))), checker.Copied, "Mul") },
		"an attribute": func(x T) T { return here(ops.LeakyRelu(x, x.At(0)), checker.Copied, "LeakyRelu") },
		"a copied output": func(x T) T {
			want = checker.Culprit{Cause: checker.Copied}
			return copied(ops.Exp(x))
		},
		"the StopGradient that matters": func(x T) T {
			x = ops.Softmax(ops.Sub(x, ops.StopGradient(ops.Sum(x))), 0)
			return ops.Mul(x, here(ops.StopGradient(x), checker.Cut, "StopGradient"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := verdict(t, checker.Fail, f, tensor.Vector(0.3, -1.2, 2.5), checker.Rules(rules))
			if len(r.Culprits) != 1 || r.Culprits[0] != want || !strings.Contains(r.String(), want.String()) {
				t.Errorf("got %v\nwant %v", r, want)
			}
		})
	}
}

func TestBlameNamesEachWrongOpOnce(t *testing.T) {
	twice := spoilt(times(2))
	r := verdict(t, checker.Fail, chain(twice, twice, ops.Sin, rawCube(1)), tensor.Vector(0.3, 1))
	if len(r.Culprits) != 2 || r.Culprits[0].Op != "Spoilt" || r.Culprits[1].Op != "Cube" {
		t.Errorf("want Spoilt and Cube: %v", r)
	}
}

func TestBlameInAFaintElementOfMany(t *testing.T) {
	factors := slices.Repeat([]float64{1}, 400)
	factors[0] = 2
	wrong := spoilt(func(g T) T { return ops.Mul(g, tensor.Vector(factors...)) })
	r := verdict(t, checker.Fail, chain(ops.Exp, wrong, ops.Log), tensor.Linspace(tensor.Float64, -60, 20, 400))
	if r.Culprits[0].Op != "Spoilt" {
		t.Errorf("want Spoilt: %v", r)
	}
}

func TestPatterns(t *testing.T) {
	for want, wrong := range map[checker.Pattern]unary{
		checker.Zero:            ops.ZerosLike,
		checker.SignFlipped:     ops.Neg,
		checker.Conjugated:      ops.Conj,
		checker.Scaled:          times(2.5),
		checker.Transposed:      func(g T) T { return ops.Transpose(g) },
		checker.Reversed:        func(g T) T { return ops.Flip(g, 0, 1) },
		checker.UpstreamIgnored: ops.OnesLike,
		checker.Nonlinear:       func(g T) T { return ops.Clamp(g, -100, 100) },
		checker.NoPattern:       func(g T) T { return ops.CumSum(g, 0) },
	} {
		for _, n := range []int{3, 17} {
			x := normal(tensor.Float64, n, n)
			if want == checker.Conjugated {
				x = ops.Complex(x, ops.Exp(x))
			}
			r := verdict(t, checker.Fail, chain(spoilt(wrong), ops.Sin), x)
			if r.Pattern != want || r.Culprits[0].Pattern != want || want == checker.Scaled && math.Abs(r.Factor-2.5) > 1e-8 {
				t.Errorf("got %v\nwant the pattern %v", r, want)
			}
		}
	}
}

func TestRuleThatGivesNaN(t *testing.T) {
	verdict(t, checker.Fail, spoilt(times(math.NaN())), tensor.Vector(1.0, 2))
}

// square returns x², with a rule that is right but whose own derivatives are those of a function of the upstream and x.
func square(rule func(g, x T) T) unary {
	op := custom.New("MySquare", func(_ attr.List, x ...T) []T { return []T{ops.Square(x[0])} },
		func(c *gradients.Context) []T { return []T{ops.Mul(rule(c.Upstream(0), c.Input(0)), 2)} })
	return func(x T) T { return op.Apply(x) }
}

func TestWrongOnlyAtTheSecondOrder(t *testing.T) {
	f, x := square(func(g, x T) T { return ops.Mul(g, spoilt(ops.Neg)(x)) }), tensor.Vector(1.0, 2)
	verdict(t, checker.Pass, f, x, checker.ForwardMode())
	if r := verdict(t, checker.Fail, f, x, checker.Order(3)); r.Order != 2 || r.Culprits[0].Op != "Spoilt" {
		t.Errorf("want Spoilt at order 2: %v", r)
	}
}

func TestWrongOnlyInForwardMode(t *testing.T) {
	f := square(func(g, x T) T { return ops.Mul(spoilt(ops.Neg)(g), x) })
	for _, x := range []T{tensor.Vector(1.0, 2), normal(tensor.Float64, 500)} {
		verdict(t, checker.Pass, f, x)
		if r := verdict(t, checker.Fail, f, x, checker.ForwardMode()); !r.ForwardMode || r.Culprits[0].Op != "MySquare" {
			t.Errorf("want MySquare in forward mode: %v", r)
		}
	}
	if r := verdict(t, checker.Fail, f, tensor.Scalar(1.0), checker.Order(2)); !strings.Contains(r.String(), "seed 0 []") {
		t.Errorf("want the seed's element: %v", r)
	}
}
