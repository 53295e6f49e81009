package tensor

import (
	"slices"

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

func (v *Variable) match(op string, t *Tensor) (*storage.Cell, *storage.Header) {
	cell, h := v.usable(op), t.readable(op)
	if h.Kind != cell.Kind || !h.Shape.Equal(cell.Shape) {
		panic(errorf(op, "the variable is %v %v, but the tensor is %v %v", DType(cell.Kind), cell.Shape, DType(h.Kind), h.Shape))
	}
	return cell, h
}
