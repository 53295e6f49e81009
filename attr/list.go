package attr

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradtape/gradtape/tensor"
)

// A List is the attributes of one call of an op. Its getters panic with a [*tensor.Error] if the attribute is missing or
// of another kind. The slices that they return must not be changed.
type List []Attr

// Has reports whether the list has an attribute with that name.
func (l List) Has(name string) bool {
	return slices.ContainsFunc(l, func(a Attr) bool { return a.name == name })
}

func (l List) get(name string, kind Kind) *Attr {
	for i := range l {
		if a := &l[i]; a.name == name {
			if a.kind != kind {
				panic(&tensor.Error{Op: "attr", Err: fmt.Errorf("attribute %q has kind %v; want %v", name, a.kind, kind)})
			}
			return a
		}
	}
	panic(&tensor.Error{Op: "attr", Err: fmt.Errorf("attribute %q (%v) is missing from %v", name, kind, l)})
}

// Int returns the value of an int attribute.
func (l List) Int(name string) int { return int(l.get(name, KindInt).bits) }

// Float returns the value of a float attribute.
func (l List) Float(name string) float64 { return math.Float64frombits(l.get(name, KindFloat).bits) }

// Bool returns the value of a bool attribute.
func (l List) Bool(name string) bool { return l.get(name, KindBool).bits != 0 }

// String returns the value of a string attribute.
func (l List) String(name string) string { return l.get(name, KindString).rare.strings[0] }

// DType returns the value of a dtype attribute.
func (l List) DType(name string) tensor.DType { return tensor.DType(l.get(name, KindDType).bits) }

// Shape returns the value of a shape attribute.
func (l List) Shape(name string) []int { return l.get(name, KindShape).ints }

// Ints returns the value of a list of ints.
func (l List) Ints(name string) []int { return l.get(name, KindInts).ints }

// Floats returns the value of a list of floats.
func (l List) Floats(name string) []float64 { return l.get(name, KindFloats).rare.floats }

// Bools returns the value of a list of bools.
func (l List) Bools(name string) []bool { return l.get(name, KindBools).rare.bools }

// Strings returns the value of a list of strings.
func (l List) Strings(name string) []string { return l.get(name, KindStrings).rare.strings }

// DTypes returns the value of a list of dtypes.
func (l List) DTypes(name string) []tensor.DType { return l.get(name, KindDTypes).rare.dtypes }

// Shapes returns the value of a list of shapes.
func (l List) Shapes(name string) [][]int { return l.get(name, KindShapes).rare.shapes }
