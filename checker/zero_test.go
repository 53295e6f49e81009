package checker_test

import (
	"testing"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// Every cofactor of a matrix that lacks two ranks is zero, and Det's rule gives each with a little rounding.
func TestRoundingAroundAZeroGradientPasses(t *testing.T) {
	for _, size := range [][2]int{{3, 1}, {4, 2}, {5, 3}, {5, 2}, {6, 4}, {17, 15}} {
		for seed := range uint64(3) {
			gen := tensor.NewGenerator(seed)
			draw := func(shape ...int) T { return ops.Round(gen.Normal(tensor.Float64, 0, 3, shape...)) }
			x := ops.MatMul(draw(size[0], size[1]), draw(size[1], size[0]))
			verdict(t, checker.Pass, ops.Det, x, checker.Seed(seed), checker.ForwardMode())
			if size[0] < 5 {
				verdict(t, checker.Fail, func(x T) T { return ops.Add(ops.Det(x), ops.Sum(spoilt(ops.Neg)(ops.Mul(x, 1e-3)))) }, x)
			}
		}
	}
}

func TestAZeroRuleUnderAHugeOffsetIsTooFaint(t *testing.T) {
	for _, x := range []T{tensor.Vector(1.0), normal(tensor.Float64, 1000)} {
		for _, offset := range []float64{1e17, 1e20, -1e300} {
			r := verdict(t, checker.Inconclusive, chain(spoilt(ops.ZerosLike), ops.Sin, plus(offset)), x)
			if r.Elements[0].Finding != checker.Faint {
				t.Errorf("got %v, want a gradient that is too faint", r)
			}
		}
	}
	// The stated limit: a derivative far below 1 that rounding hides is not told from a constant's.
	verdict(t, checker.Pass, chain(spoilt(ops.ZerosLike), ops.Sin, times(1e-9), plus(1e10)), tensor.Vector(1.0))
	// Outputs that are huge by their own gradients leave an unused element's zero to be seen.
	verdict(t, checker.Pass, func(x T) T { return ops.Exp(ops.Slice(x, 0, 0, 1)) }, tensor.Vector(50.0, 1))
}
