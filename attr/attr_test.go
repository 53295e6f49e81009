package attr_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/tensor"
)

func TestEveryKind(t *testing.T) {
	shape := []int{2, 3}
	l := attr.List{
		attr.Int("a", -1), attr.Float("b", math.NaN()), attr.Bool("c", true), attr.String("d", "ij"),
		attr.DType("e", tensor.Bool), attr.Shape("f", shape...), attr.Ints("g", shape...), attr.Floats("h", 0.5),
		attr.Bools("i", false), attr.Strings("j", "x"), attr.DTypes("k", tensor.Int32), attr.Shapes("l", shape),
	}
	shape[0] = 0 // the attributes have copies
	const printed = `[a=-1 b=NaN c=true d="ij" e=bool f=[2 3] g=[2 3] h=[0.5] i=[false] j=["x"] k=[int32] l=[[2 3]]]`
	if got := fmt.Sprint(l); got != printed {
		t.Errorf("got %s; want %s", got, printed)
	}
	const values = "-1 NaN true ij bool [2 3] [2 3] [0.5] [false] [x] [int32] [[2 3]]\n"
	if got := fmt.Sprintln(l.Int("a"), l.Float("b"), l.Bool("c"), l.String("d"), l.DType("e"), l.Shape("f"), l.Ints("g"),
		l.Floats("h"), l.Bools("i"), l.Strings("j"), l.DTypes("k"), l.Shapes("l")); got != values {
		t.Errorf("got %s; want %s", got, values)
	}
	for i, a := range l {
		if a.Kind() != attr.KindInt+attr.Kind(i) || !l.Has(a.Name()) || !a.Equal(a) {
			t.Errorf("%v, of kind %v, has the wrong kind, is not found, or differs from itself", a, a.Kind())
		}
	}
	if !l[11].Equal(attr.Shapes("l", []int{2, 3})) || l[11].Equal(attr.Shapes("l", shape)) || l[5].Equal(attr.Ints("f", 2, 3)) {
		t.Error("Equal does not follow kinds and values")
	}
}

func ExampleList() {
	l := attr.List{attr.Ints("axes", 0, 1)}
	fmt.Println(l.Ints("axes"))
	fmt.Println(tensor.Try(func() { l.Int("axes") }))
	fmt.Println(tensor.Try(func() { l.Float("epsilon") }))
	// Output:
	// [0 1]
	// attr: attribute "axes" has kind list of int; want int
	// attr: attribute "epsilon" (float) is missing from [axes=[0 1]]
}
