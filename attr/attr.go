// Package attr provides the typed attributes of ops: the arguments that are not tensors, such as an axis. An op run by
// name takes them, a tape records them, and a gradient rule reads them.
package attr

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradtape/gradtape/tensor"
)

// A Kind is the type of an attribute's value.
type Kind uint8

// The kinds: six single values, and a list of each.
const (
	KindInt Kind = iota + 1
	KindFloat
	KindBool
	KindString
	KindDType
	KindShape
	KindInts
	KindFloats
	KindBools
	KindStrings
	KindDTypes
	KindShapes
)

var kindNames = [...]string{"int", "float", "bool", "string", "dtype", "shape"}

func (k Kind) String() string {
	switch {
	case KindInt <= k && k <= KindShape:
		return kindNames[k-KindInt]
	case KindInts <= k && k <= KindShapes:
		return "list of " + kindNames[k-KindInts]
	}
	return fmt.Sprintf("Kind(%d)", uint8(k))
}

// An Attr is a named value. It never changes: the functions that make one copy their slices.
type Attr struct {
	name string
	kind Kind
	bits uint64 // an int, a float, a bool or a dtype
	ints []int
	rare *rare // apart, to keep the common kinds small
}

type rare struct {
	floats  []float64
	bools   []bool
	strings []string
	dtypes  []tensor.DType
	shapes  [][]int
}

// Int returns an attribute that holds an int.
func Int(name string, v int) Attr { return Attr{name: name, kind: KindInt, bits: uint64(v)} }

// Float returns an attribute that holds a float.
func Float(name string, v float64) Attr {
	return Attr{name: name, kind: KindFloat, bits: math.Float64bits(v)}
}

// Bool returns an attribute that holds a bool.
func Bool(name string, v bool) Attr {
	a := Attr{name: name, kind: KindBool}
	if v {
		a.bits = 1
	}
	return a
}

// String returns an attribute that holds a string.
func String(name, v string) Attr {
	return Attr{name: name, kind: KindString, rare: &rare{strings: []string{v}}}
}

// DType returns an attribute that holds a dtype.
func DType(name string, v tensor.DType) Attr {
	return Attr{name: name, kind: KindDType, bits: uint64(v)}
}

// Shape returns an attribute that holds a shape.
func Shape(name string, v ...int) Attr { return Attr{name: name, kind: KindShape, ints: clone(v)} }

// Ints returns an attribute that holds a list of ints.
func Ints(name string, v ...int) Attr { return Attr{name: name, kind: KindInts, ints: clone(v)} }

// Floats returns an attribute that holds a list of floats.
func Floats(name string, v ...float64) Attr {
	return Attr{name: name, kind: KindFloats, rare: &rare{floats: clone(v)}}
}

// Bools returns an attribute that holds a list of bools.
func Bools(name string, v ...bool) Attr {
	return Attr{name: name, kind: KindBools, rare: &rare{bools: clone(v)}}
}

// Strings returns an attribute that holds a list of strings.
func Strings(name string, v ...string) Attr {
	return Attr{name: name, kind: KindStrings, rare: &rare{strings: clone(v)}}
}

// DTypes returns an attribute that holds a list of dtypes.
func DTypes(name string, v ...tensor.DType) Attr {
	return Attr{name: name, kind: KindDTypes, rare: &rare{dtypes: clone(v)}}
}

// Shapes returns an attribute that holds a list of shapes.
func Shapes(name string, v ...[]int) Attr {
	shapes := make([][]int, len(v))
	for i, shape := range v {
		shapes[i] = clone(shape)
	}
	return Attr{name: name, kind: KindShapes, rare: &rare{shapes: shapes}}
}

// clone differs from slices.Clone in leaving no spare capacity, and in letting v stay on its caller's stack.
func clone[E any](v []E) []E {
	c := make([]E, len(v))
	copy(c, v)
	return c
}

// Name returns the attribute's name.
func (a Attr) Name() string { return a.name }

// Kind returns the type of the attribute's value.
func (a Attr) Kind() Kind { return a.kind }

// Equal reports whether two attributes have the same name, kind and value. Floats are compared by their bits.
func (a Attr) Equal(b Attr) bool {
	if a.name != b.name || a.kind != b.kind || a.bits != b.bits || !slices.Equal(a.ints, b.ints) {
		return false
	}
	x, y := a.rare, b.rare
	sameBits := func(u, v float64) bool { return math.Float64bits(u) == math.Float64bits(v) }
	return x == y || slices.EqualFunc(x.floats, y.floats, sameBits) && slices.Equal(x.bools, y.bools) &&
		slices.Equal(x.strings, y.strings) && slices.Equal(x.dtypes, y.dtypes) &&
		slices.EqualFunc(x.shapes, y.shapes, slices.Equal)
}

// String returns the attribute in the form axis=1.
func (a Attr) String() string {
	switch a.kind {
	case KindInt:
		return fmt.Sprintf("%s=%d", a.name, int(a.bits))
	case KindFloat:
		return fmt.Sprintf("%s=%v", a.name, math.Float64frombits(a.bits))
	case KindBool:
		return fmt.Sprintf("%s=%t", a.name, a.bits != 0)
	case KindString:
		return fmt.Sprintf("%s=%q", a.name, a.rare.strings[0])
	case KindDType:
		return fmt.Sprintf("%s=%v", a.name, tensor.DType(a.bits))
	case KindFloats:
		return fmt.Sprintf("%s=%v", a.name, a.rare.floats)
	case KindBools:
		return fmt.Sprintf("%s=%v", a.name, a.rare.bools)
	case KindStrings:
		return fmt.Sprintf("%s=%q", a.name, a.rare.strings)
	case KindDTypes:
		return fmt.Sprintf("%s=%v", a.name, a.rare.dtypes)
	case KindShapes:
		return fmt.Sprintf("%s=%v", a.name, a.rare.shapes)
	}
	return fmt.Sprintf("%s=%v", a.name, a.ints)
}
