package tensor

import (
	"slices"

	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
)

// A Variable holds a tensor that can be replaced, such as a model's weight. Its dtype and shape are fixed. A tensor that
// went in or came out never changes afterwards. A Variable is safe for concurrent use.
type Variable struct{ cell storage.Cell }

// A Reader gives the values of variables to a computation. A tape is one, and so is a [Scope].
type Reader interface {
	Read(v *Variable) *Tensor
}

// NewVariable returns a variable that holds initial, taken off any tape.
func NewVariable(initial *Tensor) *Variable {
	v := new(Variable)
	v.cell.Init(initial.readable("NewVariable").Detach())
	return v
}

func (v *Variable) usable(op string) *storage.Cell {
	if v == nil || v.cell.Shape == nil {
		panic(errorf(op, "the variable is nil or zero; make one with tensor.NewVariable"))
	}
	return &v.cell
}

// DType returns the type of the variable's elements.
func (v *Variable) DType() DType { return DType(v.usable("DType").Kind) }

// Shape returns a copy of the size of each axis.
func (v *Variable) Shape() []int { return slices.Clone(v.usable("Shape").Shape.Dims) }

// Value returns the present value as a constant. To take a gradient, read the variable through a tape instead.
func (v *Variable) Value() *Tensor { return wrap(v.usable("Value").Constant()) }

// Assign replaces the value with t, taken off any tape. It panics unless t has the variable's dtype and shape.
func (v *Variable) Assign(t *Tensor) {
	cell, h := v.match("Assign", t)
	cell.Set(h.Detach())
}

// Add adds delta to the value in one atomic step, so that no other goroutine's addition is lost. Integers wrap around.
// It panics if the variable holds bools, or unless delta has its dtype and shape.
func (v *Variable) Add(delta *Tensor) {
	cell, d := v.match("Variable.Add", delta)
	if d.Kind == storage.Bool {
		panic(errorf("Variable.Add", "bools cannot be added"))
	}
	cell.Update(func(next, old *storage.Header) {
		switch d.Kind {
		case storage.Uint8:
			add[uint8](next, old, d)
		case storage.Int32:
			add[int32](next, old, d)
		case storage.Int64:
			add[int64](next, old, d)
		case storage.Float32:
			kernel.Add(storage.As[float32](next.Span()), storage.As[float32](old.Span()), storage.As[float32](d.Span()))
		case storage.Float64:
			kernel.Add(storage.As[float64](next.Span()), storage.As[float64](old.Span()), storage.As[float64](d.Span()))
		case storage.Complex64:
			add[complex64](next, old, d)
		case storage.Complex128:
			add[complex128](next, old, d)
		default: // the 16-bit floats
			sum := Values[float32](wrap(old))
			kernel.Add(sum, sum, Values[float32](delta))
			storage.Convert(next.Span(), next.Kind, storage.SpanOf(sum), storage.Float32)
		}
	})
}

func add[E uint8 | int32 | int64 | complex64 | complex128](sum, a, b *storage.Header) {
	dst, y := storage.As[E](sum.Span()), storage.As[E](b.Span())
	for i, x := range storage.As[E](a.Span()) {
		dst[i] = x + y[i]
	}
}

func (v *Variable) match(op string, t *Tensor) (*storage.Cell, *storage.Header) {
	cell, h := v.usable(op), t.readable(op)
	if h.Kind != cell.Kind || !h.Shape.Equal(cell.Shape) {
		panic(errorf(op, "the variable is %v %v, but the tensor is %v %v", DType(cell.Kind), cell.Shape, DType(h.Kind), h.Shape))
	}
	return cell, h
}
