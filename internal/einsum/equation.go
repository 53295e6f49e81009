// Package einsum reads equations in Einstein's notation, and chooses the order in which to contract their operands.
package einsum

import (
	"fmt"
	"slices"
	"strings"
)

// A Label names an axis. A letter is its own label; the axes under an ellipsis count down from -1, the last first.
type Label int

func (l Label) String() string {
	if l < 0 {
		return "an axis under the ellipsis"
	}
	return fmt.Sprintf("subscript %c", rune(l))
}

// An Equation has a label for each axis of its operands and of its result.
type Equation struct {
	Inputs [][]Label
	Output []Label
	Sizes  map[Label]int // once broadcast
}

const ellipsis = "..."

// Parse reads an equation and checks it against the shapes of its operands.
func Parse(text string, shapes [][]int) (*Equation, error) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(text, " ", ""), "->")
	terms := strings.Split(left, ",")
	if len(terms) != len(shapes) {
		return nil, fmt.Errorf("the equation has %d operands, but %d were given", len(terms), len(shapes))
	}
	e, widest := &Equation{Sizes: map[Label]int{}}, 0
	for i, term := range terms {
		hidden := 0
		if strings.Contains(term, ellipsis) {
			hidden = max(len(shapes[i])-len(term)+len(ellipsis), 0)
		}
		labels, err := parseTerm(term, hidden)
		if err != nil {
			return nil, err
		}
		if err := e.addInput(labels, shapes[i]); err != nil {
			return nil, fmt.Errorf("operand %d: %w", i, err)
		}
		widest = max(widest, hidden)
	}
	if !explicit {
		right = implicitOutput(left)
	}
	output, err := parseTerm(right, widest)
	if err != nil {
		return nil, err
	}
	for i, label := range output {
		if _, ok := e.Sizes[label]; !ok {
			return nil, fmt.Errorf("%v of the output is in no operand", label)
		}
		if slices.Contains(output[:i], label) {
			return nil, fmt.Errorf("%v is in the output twice", label)
		}
	}
	e.Output = output
	return e, nil
}

// parseTerm returns the labels of a term whose ellipsis, if it has one, stands for the given number of axes.
func parseTerm(term string, hidden int) ([]Label, error) {
	var labels []Label
	before, _, _ := strings.Cut(term, ellipsis)
	for i, r := range term {
		switch {
		case i == len(before):
			for back := hidden; back > 0; back-- {
				labels = append(labels, Label(-back))
			}
		case i > len(before) && i < len(before)+len(ellipsis):
		case 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z':
			labels = append(labels, Label(r))
		default:
			return nil, fmt.Errorf("%q in %q is neither a letter from a to z or A to Z nor part of its one ellipsis", r, term)
		}
	}
	return labels, nil
}

func (e *Equation) addInput(labels []Label, dims []int) error {
	if len(labels) != len(dims) {
		return fmt.Errorf("%d subscripts for %d axes", len(labels), len(dims))
	}
	for axis, label := range labels {
		size, seen := e.Sizes[label]
		first := dims[slices.Index(labels, label)]
		switch {
		case first != dims[axis]:
			return fmt.Errorf("%v is repeated with sizes %d and %d", label, first, dims[axis])
		case !seen || size == 1:
			e.Sizes[label] = first
		case first != size && first != 1:
			return fmt.Errorf("%v has size %d, which does not broadcast with %d", label, first, size)
		}
	}
	e.Inputs = append(e.Inputs, labels)
	return nil
}

// implicitOutput returns the ellipsis, and then the letters that stand once among the inputs, in order.
func implicitOutput(inputs string) string {
	once := slices.DeleteFunc([]rune(inputs), func(r rune) bool { return r < 'A' || strings.Count(inputs, string(r)) > 1 })
	slices.Sort(once)
	return ellipsis + string(once)
}

// Dims returns the sizes of some labels.
func (e *Equation) Dims(labels []Label) []int {
	dims := make([]int, len(labels))
	for i, label := range labels {
		dims[i] = e.Sizes[label]
	}
	return dims
}
