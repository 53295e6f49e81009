package ops

import (
	"github.com/gradtape/gradtape/internal/elementwise"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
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

// Div returns a / b, element by element. It panics on integers.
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
