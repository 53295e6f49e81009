package engine

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// An Op is a primitive: what a recorder sees, and what a gradient rule is written for.
type Op struct {
	Name string

	// Kernel checks the arguments and computes the results. It is a pure function of its call, whose inputs are on no open
	// recorder. Every result is a new header, from [Call.New] or [Call.View].
	Kernel func(c Call) Tensors

	// Loops is set for an element-wise op, so that a compiler can run several over one block of elements.
	Loops func(attrs attr.List) *Loops

	// Widen has the op run in float32, between two casts, when its inputs are Float16 or BFloat16. Neither its kernel nor
	// its rule then meets those dtypes, and both value and gradient are rounded once.
	Widen bool

	// NoDerivative declares that no gradient flows through the op. A tape does not record it.
	NoDerivative bool

	// Passes says that the result is the input, so that a compiler may leave the op out.
	Passes bool

	// Checks says that the op is run for its panic, so that a compiler keeps it even if its result is unused.
	Checks bool

	// Rule is set for an op that brings its own. The built-in ops have theirs in package gradients.
	Rule *Rule

	// Custom marks an op that is not built in. It never takes the rule of a built-in op of the same name, and its kernel
	// may run a user's code, which may keep the inputs.
	Custom bool

	// Saved is how many of the last outputs are for the op's rule alone.
	Saved int

	// Underivable is set for an op that can have no rule. It is the error for differentiating it: the cause and the remedy.
	Underivable string

	builtinRule atomic.Value // a *Rule, which spares a lookup by name at each call
}

// NoRule returns the error for differentiating the op when it has no rule.
func (op *Op) NoRule() error {
	if op.Underivable != "" {
		return errors.New(op.Underivable)
	}
	return fmt.Errorf("op %s has no gradient rule; register one, or cut the path with ops.StopGradient", op.Name)
}

// A Loop computes one run of an element-wise op. An operand has the length of dst, or has length 1 and is repeated; the
// operand of a unary op is never repeated. dst may be the same memory as an operand of its own dtype and length.
type Loop struct {
	In  [3]storage.Kind // zero past the op's last input
	Out storage.Kind
	Run func(dst, a, b, c storage.Span)
}

// Loops holds an element-wise op's loops, by the kind of its last input.
type Loops [storage.NumKinds]Loop

// A Call is one use of an op.
type Call struct {
	Op    *Op
	Attrs attr.List
	In    Tensors
	Scope *storage.Scope // where the results are made; Run sets it
}

// Errorf returns an error in the op's name, to panic with.
func (c *Call) Errorf(format string, args ...any) *tensor.Error {
	return Errorf(c.Op.Name, format, args...)
}

// Shape checks a result's sizes.
func (c *Call) Shape(dims ...int) *storage.Shape {
	shape, err := storage.NewShape(dims)
	if err != nil {
		panic(c.Errorf("%w", err))
	}
	return shape
}

// New returns a result whose elements are undefined until the kernel writes them.
func (c *Call) New(dtype tensor.DType, dims ...int) *tensor.Tensor {
	return Tensor(storage.New(storage.Kind(dtype), c.Shape(dims...), c.Scope))
}

// NewLike is New with x's dtype and shape.
func (c *Call) NewLike(x *tensor.Tensor) *tensor.Tensor {
	return Tensor(storage.New(Header(x).Kind, Header(x).Shape, c.Scope))
}

// Zeros returns a result that is all zeros.
func (c *Call) Zeros(dtype tensor.DType, dims ...int) *tensor.Tensor {
	return Zeros(storage.Kind(dtype), c.Shape(dims...), c.Scope)
}

// View returns a result that shares x's elements from the one at start.
func (c *Call) View(x *tensor.Tensor, start int, dims ...int) *tensor.Tensor {
	return Tensor(Header(x).View(start, c.Shape(dims...)))
}

// SameDType returns the dtype of the given inputs, or panics if they differ.
func (c *Call) SameDType(first *tensor.Tensor, others ...*tensor.Tensor) tensor.DType {
	return SameDType(c.Op.Name, first, others...)
}

// SameDType returns the dtype of the given tensors, or panics in the name of op if they differ.
func SameDType(op string, first *tensor.Tensor, others ...*tensor.Tensor) tensor.DType {
	for _, t := range others {
		if Header(t).Kind != Header(first).Kind {
			panic(Errorf(op, "dtypes differ: %v and %v; convert one with Cast", first.DType(), t.DType()))
		}
	}
	return tensor.DType(Header(first).Kind)
}

// Zeros returns a constant of zeros in a scope, or in none.
func Zeros(kind storage.Kind, shape *storage.Shape, scope *storage.Scope) *tensor.Tensor {
	h := storage.New(kind, shape, scope)
	if scope != nil {
		clear(h.Bytes())
	}
	return Tensor(h)
}
