package ops

import (
	"math"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/loop"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Equal returns the bools a == b, for any dtype. NaN equals nothing.
func Equal[A, B Operand](a A, b B) *tensor.Tensor { return binary(equalOp, a, b) }

var equalOp = predicate("Equal",
	elementwise.Binary(loop.Equal[bool]), elementwise.Binary(loop.Equal[uint8]),
	elementwise.Binary(loop.Equal[int32]), elementwise.Binary(loop.Equal[int64]),
	elementwise.Binary(loop.Equal[float32]), elementwise.Binary(loop.Equal[float64]),
	elementwise.Binary(loop.Equal[complex64]), elementwise.Binary(loop.Equal[complex128]))

// NotEqual returns the bools a != b, for any dtype. NaN differs from everything.
func NotEqual[A, B Operand](a A, b B) *tensor.Tensor { return binary(notEqualOp, a, b) }

var notEqualOp = predicate("NotEqual",
	elementwise.Binary(loop.NotEqual[bool]), elementwise.Binary(loop.NotEqual[uint8]),
	elementwise.Binary(loop.NotEqual[int32]), elementwise.Binary(loop.NotEqual[int64]),
	elementwise.Binary(loop.NotEqual[float32]), elementwise.Binary(loop.NotEqual[float64]),
	elementwise.Binary(loop.NotEqual[complex64]), elementwise.Binary(loop.NotEqual[complex128]))

// Less returns the bools a < b, for integers and floats. It is false where either is NaN.
func Less[A, B Operand](a A, b B) *tensor.Tensor { return binary(lessOp, a, b) }

var lessOp = predicate("Less", lessLoops...)

// LessEqual returns the bools a <= b, for integers and floats. It is false where either is NaN.
func LessEqual[A, B Operand](a A, b B) *tensor.Tensor { return binary(lessEqualOp, a, b) }

var lessEqualOp = predicate("LessEqual", lessEqualLoops...)

// Greater returns the bools a > b, for integers and floats. It is false where either is NaN.
func Greater[A, B Operand](a A, b B) *tensor.Tensor { return binary(greaterOp, a, b) }

var greaterOp = predicate("Greater", mirrored(lessLoops))

// GreaterEqual returns the bools a >= b, for integers and floats. It is false where either is NaN.
func GreaterEqual[A, B Operand](a A, b B) *tensor.Tensor { return binary(greaterEqualOp, a, b) }

var greaterEqualOp = predicate("GreaterEqual", mirrored(lessEqualLoops))

var lessLoops = []elementwise.Set{
	elementwise.Binary(loop.Less[float32]), elementwise.Binary(loop.Less[float64]),
	elementwise.Binary(loop.Less[uint8]), elementwise.Binary(loop.Less[int32]), elementwise.Binary(loop.Less[int64]),
}

var lessEqualLoops = []elementwise.Set{
	elementwise.Binary(loop.LessEqual[float32]), elementwise.Binary(loop.LessEqual[float64]),
	elementwise.Binary(loop.LessEqual[uint8]), elementwise.Binary(loop.LessEqual[int32]), elementwise.Binary(loop.LessEqual[int64]),
}

// mirrored returns binary loops with their operands exchanged.
func mirrored(sets []elementwise.Set) (mirror elementwise.Set) {
	for _, set := range sets {
		for _, l := range set {
			mirror = append(mirror, engine.Loop{In: l.In, Out: l.Out, Run: func(dst, a, b, c storage.Span) { l.Run(dst, b, a, c) }})
		}
	}
	return mirror
}

// predicate returns an element-wise op that gives bools, and so has no derivative.
func predicate(name string, sets ...elementwise.Set) *engine.Op {
	op := elementwise.New(name, sets...)
	op.NoDerivative = true
	return op
}

// IsNaN returns bools that say where the number x, or either of its parts, is NaN.
func IsNaN(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(isNaNOp, nil, x) }

var isNaNOp = predicate("IsNaN",
	elementwise.Unary(loop.IsNaN[uint8]), elementwise.Unary(loop.IsNaN[int32]), elementwise.Unary(loop.IsNaN[int64]),
	elementwise.Unary(loop.IsNaN[float32]), elementwise.Unary(loop.IsNaN[float64]),
	elementwise.Unary(loop.IsNaN[complex64]), elementwise.Unary(loop.IsNaN[complex128]))

// IsFinite returns bools that say where the number x, in both of its parts, is neither infinite nor NaN.
func IsFinite(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(isFiniteOp, nil, x) }

var isFiniteOp = predicate("IsFinite",
	elementwise.Unary(loop.IsFinite[uint8]), elementwise.Unary(loop.IsFinite[int32]), elementwise.Unary(loop.IsFinite[int64]),
	elementwise.Unary(loop.IsFinite[float32]), elementwise.Unary(loop.IsFinite[float64]),
	elementwise.Unary(loop.IsFinite[complex64]), elementwise.Unary(loop.IsFinite[complex128]))

// And returns a && b. It panics unless both are bools.
func And[A, B Operand](a A, b B) *tensor.Tensor { return binary(andOp, a, b) }

var andOp = predicate("And", elementwise.Binary(loop.And))

// Or returns a || b. It panics unless both are bools.
func Or[A, B Operand](a A, b B) *tensor.Tensor { return binary(orOp, a, b) }

var orOp = predicate("Or", elementwise.Binary(loop.Or))

// Not returns !x. It panics unless x is of bools.
func Not(x *tensor.Tensor) *tensor.Tensor { return engine.Apply(notOp, nil, x) }

var notOp = predicate("Not", elementwise.Unary(loop.Not))

// Where returns a where the bool condition holds, and b elsewhere. The three shapes broadcast. The branch not taken gets
// a zero gradient, which stays zero through every element-wise op behind it, even one whose derivative is NaN there.
func Where[A, B Operand](condition *tensor.Tensor, a A, b B) *tensor.Tensor {
	x, y := operands("Where", a, b)
	return engine.Apply(whereOp, nil, condition, x, y)
}

var whereOp = elementwise.New("Where",
	whereLoop[bool](), whereLoop[uint8](), whereLoop[int32](), whereLoop[int64](),
	whereLoop[float32](), whereLoop[float64](), whereLoop[complex64](), whereLoop[complex128]())

func whereLoop[E storage.Element]() elementwise.Set {
	kind := storage.KindOf[E]()
	return elementwise.Set{{In: [3]storage.Kind{storage.Bool, kind, kind}, Out: kind, Run: func(dst, condition, a, b storage.Span) {
		loop.Where(storage.As[E](dst), storage.As[bool](condition), storage.As[E](a), storage.As[E](b))
	}}}
}

// Maximum returns the greater of a and b. NaN survives, and a tie shares the gradient evenly.
func Maximum[A, B Operand](a A, b B) *tensor.Tensor { return binary(maximumOp, a, b) }

var maximumOp = elementwise.New("Maximum",
	elementwise.Binary(loop.Maximum[float32]), elementwise.Binary(loop.Maximum[float64]),
	elementwise.Binary(loop.Maximum[uint8]), elementwise.Binary(loop.Maximum[int32]), elementwise.Binary(loop.Maximum[int64]))

// Minimum returns the lesser of a and b. NaN survives, and a tie shares the gradient evenly.
func Minimum[A, B Operand](a A, b B) *tensor.Tensor { return binary(minimumOp, a, b) }

var minimumOp = elementwise.New("Minimum",
	elementwise.Binary(loop.Minimum[float32]), elementwise.Binary(loop.Minimum[float64]),
	elementwise.Binary(loop.Minimum[uint8]), elementwise.Binary(loop.Minimum[int32]), elementwise.Binary(loop.Minimum[int64]))

// Clamp returns x moved into [low, high]; an infinite bound is no bound. NaN survives, and the gradient passes at the
// bounds themselves. It panics unless low <= high, or if x's integer dtype cannot hold a finite bound exactly.
func Clamp(x *tensor.Tensor, low, high float64) *tensor.Tensor {
	if engine.Check("Clamp", x); !(low <= high) {
		panic(engine.Errorf("Clamp", "the bounds are %v and %v; want low <= high", low, high))
	}
	for _, bound := range [...]float64{low, high} {
		if !math.IsInf(bound, 0) && x.DType().IsInteger() && !engine.Header(x).Kind.Holds(bound) {
			panic(engine.Errorf("Clamp", "%v cannot hold the bound %v exactly; Cast the tensor first", x.DType(), bound))
		}
	}
	return engine.Apply(clampOp, attr.List{attr.Float("low", low), attr.Float("high", high)}, x)
}

var clampOp = elementwise.Configured("Clamp", func(attrs attr.List) []elementwise.Set {
	bounds := tensor.Vector(attrs.Float("low"), attrs.Float("high"))
	return []elementwise.Set{
		clampLoop[uint8](bounds), clampLoop[int32](bounds), clampLoop[int64](bounds),
		clampLoop[float32](bounds), clampLoop[float64](bounds),
	}
})

func clampLoop[E loop.Ordered](bounds *tensor.Tensor) elementwise.Set {
	b := tensor.Values[E](bounds) // an infinity becomes an integer's extreme
	return elementwise.Unary(func(dst, x []E) { loop.Clamp(dst, x, b[0], b[1]) })
}
