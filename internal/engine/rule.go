package engine

import (
	"sync/atomic"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A Rule is an op's derivative, as a tape sees it.
type Rule struct {
	// Gradient returns the gradient of each input. An entry that is not needed may be nil.
	Gradient func(f *Frame) []*tensor.Tensor

	Reads Reads

	// Builtin promises that Gradient keeps no tensor and shows none to a user, so the sweep may recycle what it made.
	Builtin bool

	// InPlace promises that a built-in rule runs just one op on the upstream gradient, which is element-wise and gives the
	// result. The sweep may then let that op overwrite the upstream gradient.
	InPlace bool

	// Hook marks the rule of an identity op that acts on gradients alone. Forward mode passes the tangent through.
	Hook bool
}

// Rules is the inside of a gradients.Registry.
type Rules struct {
	Builtin map[string]*Rule
	Added   atomic.Pointer[map[string]*Rule] // replaced whole at each change, so that a lookup needs no lock
}

// Check panics in the name of op if the registry is zero.
func (r *Rules) Check(op string) {
	if r.Builtin == nil {
		panic(Errorf(op, "the registry is zero; make one with gradients.NewRegistry"))
	}
}

// Own returns the rules that a user has added.
func (r *Rules) Own() map[string]*Rule {
	if added := r.Added.Load(); added != nil {
		return *added
	}
	return nil
}

// Find returns an op's rule, or nil if it has none.
func (r *Rules) Find(op *Op) *Rule {
	if rule, found := op.builtinRule.Load().(*Rule); found && r.Added.Load() == nil {
		return rule
	}
	if op.Custom && (op.Underivable != "" || r.Builtin[op.Name] != nil) {
		return op.Rule
	}
	if rule := r.Own()[op.Name]; rule != nil {
		return rule
	}
	if op.Rule != nil {
		return op.Rule
	}
	rule := r.Builtin[op.Name]
	if rule != nil {
		op.builtinRule.Store(rule)
	}
	return rule
}

// Reads says which values a rule reads, and so which a tape keeps. Shapes and dtypes are always kept.
type Reads uint8

// The values that a rule may read.
const (
	ReadsShapes Reads = 0
	ReadsInputs Reads = 1 << iota
	ReadsOutputs
	ReadsOthers  // each input, when another needs a gradient: the factors of a product
	ReadsIndices // the inputs and outputs that are not trainable
	ReadsAll     = ReadsInputs | ReadsOutputs
)

// An Arg is an input or output of a recorded op.
type Arg struct {
	Value *tensor.Tensor // beneath the recorder; nil unless the rule reads it
	Shape *storage.Shape
	ID    int32 // the recorder's own; negative for a tensor that it does not follow
	Kind  storage.Kind
}

// A Frame is what a rule is given. gradients.Context is its public face.
type Frame struct {
	Op       *Op
	Attrs    attr.List
	In, Out  []Arg
	Upstream []*tensor.Tensor // for each output; nil where nothing used it
	Needs    []bool           // for each input
	Scope    *storage.Scope   // for the zeros that stand in for an unused output
	Rules    *Rules           // of the recorder, for a rule that runs a tape of its own

	// When TakesPieces is set, the rule may leave an input's gradient nil and append to Pieces instead.
	TakesPieces bool
	Pieces      []Piece

	Results []*tensor.Tensor // room for a built-in rule's answer; the sweep leaves it all nil
}

// A Piece is a gradient that is zero outside some positions along one axis. It costs what it touches.
type Piece struct {
	Input   int
	Values  *tensor.Tensor
	Axis    int            // counted from the start
	Indices *tensor.Tensor // the positions, as Gather takes them; if nil, they are those of a Slice
	Start   int
	Step    int
}
