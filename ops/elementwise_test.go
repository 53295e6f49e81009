package ops_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

type unaryFunc = func(*tensor.Tensor) *tensor.Tensor

// withLeft and withRight fix one operand of a binary op.
func withLeft(a float64, f func(float64, *tensor.Tensor) *tensor.Tensor) unaryFunc {
	return func(x *tensor.Tensor) *tensor.Tensor { return f(a, x) }
}

func withRight(f func(*tensor.Tensor, float64) *tensor.Tensor, b float64) unaryFunc {
	return func(x *tensor.Tensor) *tensor.Tensor { return f(x, b) }
}

func TestElementwiseCorners(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	const zeta2, zeta3, zeta4, euler = math.Pi * math.Pi / 6, 1.2020569031595943, 1.0823232337111382, 0.5772156649015329
	for _, c := range []struct {
		name string
		f    unaryFunc
		x    float64
		want []float64 // the value, and then each derivative
	}{
		{"x^2", withRight(ops.Pow, 2), 0, []float64{0, 0, 2, 0, 0}},
		{"x^3", withRight(ops.Pow, 3), -2, []float64{-8, 12, -12, 6, 0}},
		{"x^0", withRight(ops.Pow, 0), 0, []float64{1, 0, 0}},
		{"x^0.5", withRight(ops.Pow, 0.5), 0, []float64{0, inf, -inf}},
		{"0^x", withLeft(0, ops.Pow), 2, []float64{0, 0, 0}},
		{"0^x", withLeft(0, ops.Pow), 0, []float64{1, 0}},
		{"Hypot", withRight(ops.Hypot, 0), 0, []float64{0, 0, 0, 0}},
		{"Hypot", withRight(ops.Hypot, 1), inf, []float64{inf, 1, 0}},
		{"Hypot", withRight(ops.Hypot, 4e200), 3e200, []float64{5e200, 0.6, 0.128e-200}},
		{"Atan2", withRight(ops.Atan2, 0), 0, []float64{0, 0, 0}},
		{"Atan2", withRight(ops.Atan2, 1e-200), 0, []float64{0, 1e200}},
		{"LogAddExp", withRight(ops.LogAddExp, -inf), -inf, []float64{-inf, 0, 0}},
		{"LogAddExp", withRight(ops.LogAddExp, -inf), 3, []float64{3, 1, 0}},
		{"LogAddExp", withRight(ops.LogAddExp, 1e3), 1e3, []float64{1e3 + math.Ln2, 0.5, 0.25}},
		{"XLogY", withLeft(0, ops.XLogY), 0, []float64{0, 0, 0}},
		{"XLogY", withRight(ops.XLogY, 0), 0, []float64{0, 0}},
		{"XLogY", withLeft(0, ops.XLogY), nan, []float64{nan}},
		{"DivNoNan", withLeft(2, ops.DivNoNan), 0, []float64{0, 0, 0}},
		{"Mod", withLeft(1, ops.Mod), 0.1, []float64{math.Mod(1, 0.1), -9, 0}},
		{"Mod", withRight(ops.Mod, -3), 7, []float64{-2, 1}},
		{"Maximum", withRight(ops.Maximum, 1), 1, []float64{1, 0.5, 0}},
		{"Minimum", withRight(ops.Minimum, 1), nan, []float64{nan}},
		{"LeakyRelu", withRight(ops.LeakyRelu, 0.1), 0, []float64{0, 0.1, 0}},
		{"LeakyRelu", withRight(ops.LeakyRelu, 0), -inf, []float64{0, 0}},
		{"Elu", withRight(ops.Elu, 2), 800, []float64{800, 1, 0}},
		{"Elu", withRight(ops.Elu, 2), -50, []float64{-2, 2 * math.Exp(-50)}},
		{"Softplus", ops.Softplus, -50, []float64{math.Exp(-50), math.Exp(-50)}},
		{"Softplus", ops.Softplus, inf, []float64{inf, 1, 0}},
		{"Silu", ops.Silu, -inf, []float64{0, 0, 0}},
		{"Silu", ops.Silu, inf, []float64{inf, 1, 0}},
		{"Gelu", ops.Gelu, -inf, []float64{0, 0, 0}},
		{"Gelu", ops.Gelu, 1e200, []float64{1e200, 1, 0}},
		{"GeluTanh", ops.GeluTanh, -1e200, []float64{0, 0, 0}},
		{"GeluTanh", ops.GeluTanh, inf, []float64{inf, 1, 0}},
		{"Expm1", ops.Expm1, -50, []float64{-1, math.Exp(-50)}},
		{"Rsqrt", ops.Rsqrt, 0, []float64{inf, -inf}},
		{"Asinh", ops.Asinh, 1e200, []float64{200*math.Ln10 + math.Ln2, 1e-200}},
		{"Acosh", ops.Acosh, 1e200, []float64{200*math.Ln10 + math.Ln2, 1e-200}},
		{"Acos", ops.Acos, 1 - 0x1p-51, []float64{0x1p-25, -0x1p25}},
		{"Asin", ops.Asin, 1, []float64{math.Pi / 2, inf}},
		{"Sinh", ops.Sinh, -710, []float64{-1.1169973830808557e308, 1.1169973830808557e308}},
		{"Log2", ops.Log2, 1 + 0x1p-50, []float64{0x1p-50 * math.Log2E}},
		{"Log10", ops.Log10, 0x1p-1070, []float64{-1070 * math.Ln2 / math.Ln10}},
		{"Log1p", ops.Log1p, -1, []float64{-inf, inf}},
		{"XLogY", withLeft(1, ops.XLogY), 0x1p-1070, []float64{-1070 * math.Ln2}},
		{"Lgamma", ops.Lgamma, 0x1p-1070, []float64{1070 * math.Ln2}},
		{"Lgamma", ops.Lgamma, 1, []float64{0, -euler, zeta2, -2 * zeta3, 6 * zeta4}},
		{"Digamma", ops.Digamma, -0.5, []float64{2 - euler - 2*math.Ln2, 3*zeta2 + 4, 16 - 14*zeta3}},
		{"Digamma", ops.Digamma, 1e100, []float64{100 * math.Ln10, 1e-100, -1e-200}},
		{"Digamma", ops.Digamma, 0, []float64{-inf, inf, -inf}},
		{"Digamma", ops.Digamma, -2, []float64{nan, inf, nan}},
		{"Angle", ops.Angle, -2, []float64{math.Pi, 0}},
		{"Angle", ops.Angle, math.Copysign(0, -1), []float64{0, 0}},
	} {
		x, f := tensor.Scalar(c.x), c.f
		for order, want := range c.want {
			check := func(mode string, got float64) {
				if got != want && !(got != got && want != want) && !(math.Abs(got/want-1) < 1e-12) {
					t.Errorf("%s at %v, order %d, %s: got %v; want %v", c.name, c.x, order, mode, got, want)
				}
			}
			if order > 0 {
				_, tangents := tape.JVP(f, []*tensor.Tensor{x}, []*tensor.Tensor{tensor.Scalar(1.0)})
				check("forward", tangents[0].Item())
				f = tape.Grad(f)
			}
			check("reverse", f(x).Item())
		}
	}
}

func TestElementwiseOnIntegersAndComplexNumbers(t *testing.T) {
	x, bytes := tensor.Vector[int32](-7, 0, 3), tensor.Vector[uint8](3, 200)
	for i, c := range []struct {
		got  *tensor.Tensor
		want string
	}{
		{ops.Pow(x, 3), "int32[3] [-343 0 27]"},
		{ops.Pow(bytes, 2), "uint8[2] [9 64]"},
		{ops.Mod(x, 4), "int32[3] [1 0 3]"},
		{ops.Abs(x), "int32[3] [7 0 3]"},
		{ops.Abs(bytes), "uint8[2] [3 200]"},
		{ops.Sign(x), "int32[3] [-1 0 1]"},
		{ops.Round(x), "int32[3] [-7 0 3]"},
		{ops.Clamp(x, math.Inf(-1), 1), "int32[3] [-7 0 1]"},
		{ops.Where(ops.GreaterEqual(x, 0), x, 9), "int32[3] [9 0 3]"},
		{ops.Greater(tensor.Vector[int64](1<<62+1), int64(1<<62)), "bool[1] [true]"},
		{ops.IsFinite(tensor.Vector(1i, complex(0, math.Inf(1)))), "bool[2] [true false]"},
		{ops.Abs(tensor.Vector[complex64](3 + 4i)), "float32[1] [5]"},
		{ops.Tanh(tensor.Vector[complex128](-800 + 1i)), "complex128[1] [-1+0i]"},
		{ops.Tan(tensor.Vector[complex128](1 + 800i)), "complex128[1] [0+1i]"},
	} {
		if got := fmt.Sprintf("%+v", c.got); strings.ReplaceAll(strings.Join(strings.Fields(got), " "), "[ ", "[") != c.want {
			t.Errorf("case %d: got %s; want %s", i, got, c.want)
		}
	}
}

func TestElementwiseAndRandomErrors(t *testing.T) {
	x, n, key := tensor.Vector(1.0, 2), tensor.Vector(1, 2), tensor.NewGenerator(1).Key()
	for want, f := range map[string]func(){
		"Pow: an integer has no negative power":               func() { ops.Pow(n, -1) },
		"Mod: integer division of 1 by zero":                  func() { ops.Mod(n, 0) },
		"Sigmoid: dtype int64 is not supported":               func() { ops.Sigmoid(n) },
		"Angle: dtype int64 is not supported":                 func() { ops.Angle(n) },
		"Where: input 0 is float64; want bool":                func() { ops.Where(x, x, 0) },
		"Where: both operands are Go numbers":                 func() { ops.Where(ops.Less(x, 2), 1, 0) },
		"Clamp: the bounds are 2 and 1":                       func() { ops.Clamp(x, 2, 1) },
		"Clamp: int64 cannot hold the bound 0.5":              func() { ops.Clamp(n, 0.5, 1) },
		"Elu: alpha is NaN":                                   func() { ops.Elu(x, math.NaN()) },
		"AddN: want at least one":                             func() { ops.AddN() },
		"AddN: dtypes differ":                                 func() { ops.AddN(x, n) },
		"AddN: the shape [3] of input 1":                      func() { ops.AddN(x, tensor.Vector(1.0, 2, 3)) },
		"Dropout: the rate is 1.5":                            func() { ops.Dropout(x, key, 1.5) },
		"Dropout: the key is float64 [2]":                     func() { ops.Dropout(x, x, 0.5) },
		"RandomNormal: want a float dtype":                    func() { ops.RandomNormal(key, tensor.Int32) },
		"RandomBernoulli: the probability at position 1 is 2": func() { ops.RandomBernoulli(x, key) },
		"RandomCategorical: row 0":                            func() { ops.RandomCategorical(tensor.Vector(math.Inf(-1)), key) },
		"RandomCategorical: the logits have shape []":         func() { ops.RandomCategorical(tensor.Scalar(1.0), key) },
		"RandomPermutation: shape [-1] has a negative size":   func() { ops.RandomPermutation(key, -1) },
	} {
		if err := tensor.Try(f); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v; want %s...", err, want)
		}
	}
}

func ExampleWhere() {
	f := func(x *tensor.Tensor) *tensor.Tensor { return ops.Where(ops.Greater(x, 0), ops.Sqrt(x), x) }
	x := tensor.Vector(-1.0, 4)
	fmt.Println(f(x))
	fmt.Println(tape.Grad(f)(x)) // the NaN in the branch not taken does no harm
	// Output:
	// [-1  2]
	// [1    0.25]
}
