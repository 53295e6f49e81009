package ops

import (
	"math"

	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/loop"
	"github.com/gradtape/gradtape/internal/special"
	"github.com/gradtape/gradtape/tensor"
)

// Add returns a + b.
func Add[A, B Operand](a A, b B) *tensor.Tensor { return binary(addOp, a, b) }

var addOp = elementwise.New("Add",
	elementwise.Binary(kernel.Add[float32]), elementwise.Binary(kernel.Add[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 { return a + b }),
	elementwise.Integer2(func(a, b int64) int64 { return a + b }))

// Sub returns a - b.
func Sub[A, B Operand](a A, b B) *tensor.Tensor { return binary(subOp, a, b) }

var subOp = elementwise.New("Sub",
	elementwise.Binary(kernel.Sub[float32]), elementwise.Binary(kernel.Sub[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 { return a - b }),
	elementwise.Integer2(func(a, b int64) int64 { return a - b }))

// Mul returns a * b, element by element.
func Mul[A, B Operand](a A, b B) *tensor.Tensor { return binary(mulOp, a, b) }

var mulOp = elementwise.New("Mul",
	elementwise.Binary(kernel.Mul[float32]), elementwise.Binary(kernel.Mul[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 { return a * b }),
	elementwise.Integer2(func(a, b int64) int64 { return a * b }))

// Div returns a / b, element by element. It panics on integers; Cast them to a float first.
func Div[A, B Operand](a A, b B) *tensor.Tensor { return binary(divOp, a, b) }

var divOp = elementwise.New("Div",
	elementwise.Binary(kernel.Div[float32]), elementwise.Binary(kernel.Div[float64]),
	elementwise.Complex2(func(a, b complex128) complex128 { return a / b }))

// Neg returns -x.
func Neg(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(negOp, nil, x) }

var negOp = elementwise.New("Neg",
	elementwise.Unary(kernel.Neg[float32]), elementwise.Unary(kernel.Neg[float64]),
	elementwise.Complex1(func(z complex128) complex128 { return -z }),
	elementwise.Integer1(func(x int64) int64 { return -x }))

// Square returns x * x.
func Square(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(squareOp, nil, x) }

var squareOp = elementwise.New("Square",
	elementwise.Unary(kernel.Square[float32]), elementwise.Unary(kernel.Square[float64]),
	elementwise.Complex1(func(z complex128) complex128 { return z * z }),
	elementwise.Integer1(func(x int64) int64 { return x * x }))

// AddN returns the sum of one or more tensors of one dtype, whose shapes broadcast.
func AddN(xs ...*tensor.Tensor) *tensor.Tensor {
	if len(xs) == 0 {
		panic(engine.Errorf("AddN", "want at least one tensor"))
	}
	engine.Check("AddN", xs...)
	if engine.SameDType("AddN", xs[0], xs...) == tensor.Bool {
		panic(engine.Errorf("AddN", "dtype bool is not supported; Cast to a number first"))
	}
	var dims []int
	for i, x := range xs {
		var ok bool
		if dims, ok = elementwise.Join(dims, engine.Dims(x)); !ok {
			panic(engine.Errorf("AddN", "the shape %v of input %d does not broadcast with those before it, such as %v",
				x.Shape(), i, xs[i-1].Shape()))
		}
	}
	out := engine.Widened("AddN", engine.Several(xs...), func(in engine.Tensors) engine.Tensors {
		sum := Identity(in.At(0))
		for i := 1; i < in.Len(); i++ {
			sum = Add(sum, in.At(i))
		}
		return engine.One(sum)
	})
	return out.At(0)
}

// DivNoNan returns a / b, or 0 where b is 0. Both gradients are 0 there. It panics on integers.
func DivNoNan[A, B Operand](a A, b B) *tensor.Tensor { return binary(divNoNanOp, a, b) }

var divNoNanOp = elementwise.New("DivNoNan",
	elementwise.Real2(divNoNan[float64]),
	elementwise.Complex2(divNoNan[complex128]))

func divNoNan[E float64 | complex128](a, b E) E {
	if b == 0 {
		return 0
	}
	return a / b
}

// Mod returns the remainder of a / b that has the sign of b, as Python's % does. For floats it is NaN where b is 0;
// for integers that panics.
func Mod[A, B Operand](a A, b B) *tensor.Tensor { return binary(modOp, a, b) }

var modOp = elementwise.New("Mod", elementwise.Real2(special.Mod), elementwise.Integer2(integerMod))

func integerMod(a, b int64) int64 {
	if b == 0 {
		panic(engine.Errorf("Mod", "integer division of %d by zero", a))
	}
	r := a % b
	if r != 0 && (r < 0) != (b < 0) {
		return r + b
	}
	return r
}

// Pow returns a to the power b. It has its true gradients where a is 0. Pow(0, 0) is 1, with both gradients 0. A negative
// real a gives NaN unless b is whole, and always in the gradient of b. Integers wrap around, and panic if b is negative.
func Pow[A, B Operand](a A, b B) *tensor.Tensor { return binary(powOp, a, b) }

var powOp = elementwise.New("Pow",
	elementwise.Binary(loop.Pow[float32]), elementwise.Binary(loop.Pow[float64]),
	elementwise.Complex2(special.ComplexPow), elementwise.Integer2(integerPow))

func integerPow(a, b int64) int64 {
	if b < 0 {
		panic(engine.Errorf("Pow", "an integer has no negative power, such as %d; Cast to a float first", b))
	}
	power := int64(1)
	for ; b > 0; a, b = a*a, b>>1 {
		if b&1 != 0 {
			power *= a
		}
	}
	return power
}

// Reciprocal returns 1 / x. It panics on integers.
func Reciprocal(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(reciprocalOp, nil, x) }

var reciprocalOp = elementwise.New("Reciprocal",
	elementwise.Unary(loop.Reciprocal[float32]), elementwise.Unary(loop.Reciprocal[float64]),
	elementwise.Complex1(func(z complex128) complex128 { return 1 / z }))

// Abs returns the magnitude of x, which is real if x is complex. Its gradient at 0 is 0. The least signed integer stays as
// it is.
func Abs(x *tensor.Tensor) *tensor.Tensor {
	if engine.Check("Abs", x); x.DType().IsComplex() {
		return Hypot(Real(x), Imag(x))
	}
	return engine.Apply(absOp, nil, x)
}

var absOp = elementwise.New("Abs",
	elementwise.Unary(loop.Abs[float32]), elementwise.Unary(loop.Abs[float64]),
	elementwise.Unary(loop.Copy[uint8]), elementwise.Unary(loop.Abs[int32]), elementwise.Unary(loop.Abs[int64]))

// Sign returns -1, 0 or 1 where the real x is negative, zero or positive. NaN survives. Its gradient is 0.
func Sign(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(signOp, nil, x) }

var signOp = elementwise.New("Sign",
	elementwise.Unary(loop.Sign[float32]), elementwise.Unary(loop.Sign[float64]),
	elementwise.Unary(loop.Sign[uint8]), elementwise.Unary(loop.Sign[int32]), elementwise.Unary(loop.Sign[int64]))

// Floor returns the greatest whole number that is not above x. Its gradient is 0.
func Floor(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(floorOp, nil, x) }

var floorOp = elementwise.New("Floor", elementwise.Real1(math.Floor), alreadyWhole)

// Ceil returns the least whole number that is not below x. Its gradient is 0.
func Ceil(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(ceilOp, nil, x) }

var ceilOp = elementwise.New("Ceil", elementwise.Real1(math.Ceil), alreadyWhole)

// Round returns the whole number nearest to x; a half goes to the even neighbour. Its gradient is 0.
func Round(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(roundOp, nil, x) }

var roundOp = elementwise.New("Round", elementwise.Real1(math.RoundToEven), alreadyWhole)

var alreadyWhole = elementwise.Integer1(func(x int64) int64 { return x })
