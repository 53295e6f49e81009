package checker

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradtape/gradtape/tensor"
)

// A Verdict is the outcome of a check.
type Verdict uint8

// The verdicts.
const (
	Inconclusive Verdict = iota // nothing was shown to be wrong, but something could not be checked
	Pass                        // the rules agree with the differences
	Fail                        // the gradient is wrong
)

// A Method is how a check covered its inputs.
type Method uint8

// The methods.
const (
	ByElement   Method = iota // each element was moved by itself
	ByDirection               // each input was moved along a random direction, and bisected on any finding
)

// A Finding is what a check met at an element. A Mismatch makes it fail, and any other makes it inconclusive.
type Finding uint8

// The findings.
const (
	Mismatch         Finding = iota + 1 // the rule and the differences disagree
	Nondeterministic                    // the same inputs gave other outputs
	NonFinite                           // an input, an output or a derivative is NaN or infinite
	Jump                                // the function is not continuous
	Corner                              // the slopes on the two sides differ
	Faint                               // the derivative cannot be told from noise
)

// A Pattern is what the wrong elements of a gradient have in common.
type Pattern uint8

// The patterns.
const (
	NoPattern       Pattern = iota
	Zero                    // the rule gives zero
	SignFlipped             // it gives the negative
	Conjugated              // it gives the complex conjugate
	Scaled                  // it is off by a constant factor
	Transposed              // it has the last two axes swapped
	Reversed                // it has the elements in reverse order
	UpstreamIgnored         // it gives the same whatever the upstream gradient
	Nonlinear               // it is not linear in the upstream gradient
)

// A Cause is what a [Culprit] did.
type Cause uint8

// The causes.
const (
	WrongRule Cause = iota + 1 // the op's rule fails a check by itself
	Cut                        // the op, such as StopGradient, lets no gradient through
	Copied                     // the op was given a value that had been copied off the tape
	NotSmooth                  // the op has no derivative at its inputs, even if the whole function has
)

// A Culprit is a cause of a disagreement.
type Culprit struct {
	Cause Cause
	Op    string // empty if the gradient was lost outside any op
	File  string // of the user's call that ran the op
	Line  int

	// What the check of a wrong rule by itself showed.
	Pattern Pattern
	Factor  float64
}

// An Element is a place where a check found something. Its derivatives are those of the outputs' sum, weighted by a
// random seed.
type Element struct {
	Finding Finding
	// Input counts the function's inputs, or [Report.Variables]. Above the first order, the count goes on through the seeds
	// of the orders before. It is -1 for a finding in the outputs, and Index then counts their real numbers.
	Input     int
	Index     []int // nil if the finding is along a direction, and could not be traced to an element
	Imaginary bool  // the finding is in the element's imaginary part

	Value     float64 // of the element itself
	Rule      float64 // the derivative by the rules
	Numerical float64 // the derivative by the differences
	ErrorBar  float64 // of Numerical
}

// A Report is the result of a check. It prints as a few lines for people.
type Report struct {
	Verdict     Verdict
	Order       int  // of the derivative that the rest describes: the one that did not pass, or the highest
	ForwardMode bool // reverse mode is right, and the mismatch is forward mode's

	Elements []Element // the worst first
	Pattern  Pattern
	Factor   float64 // of the rule to the truth, if Pattern is Scaled
	Culprits []Culprit

	Method      Method
	Precision   tensor.DType // the coarsest float dtype that the function computed in
	Tolerance   float64      // the relative error that a rule is allowed at that precision, beyond the error bar
	Agreed      int          // how many real numbers of the inputs were compared and agreed
	Evaluations int          // of the function
	Seed        uint64

	Variables []*tensor.Variable // those that [CheckModel] checked, in the order of their first reads

	inputs int // how many of Element.Input's numbers are the user's
}

// report gives a comparison's verdict, without blame.
func (c *comparison) report(s *session) *Report {
	r := &Report{
		Verdict: Pass, Order: 1, Method: c.method, Precision: c.dtype, Tolerance: c.tolerance, Agreed: c.compared,
		Evaluations: s.evaluations, Seed: s.randomSeed,
	}
	inOutput := func(finding Finding, j int) {
		r.Elements = append(r.Elements, Element{Finding: finding, Input: -1, Index: []int{j}, Value: c.outputs[j]})
	}
	if c.unsteadyAt >= 0 {
		inOutput(Nondeterministic, c.unsteadyAt)
	}
	for _, f := range slices.SortedStableFunc(slices.Values(c.flaws), worseFirst) {
		r.Elements = append(r.Elements, c.blocks[f.block].element(f))
	}
	if j := slices.IndexFunc(c.outputs, notFinite); j >= 0 {
		inOutput(NonFinite, j)
	}
	switch {
	case len(c.mismatches()) > 0:
		r.Verdict = Fail
		r.Pattern, r.Factor = c.pattern()
	case c.compared == 0, slices.ContainsFunc(r.Elements, func(e Element) bool { return !slices.Contains(s.tolerated, e.Finding) }):
		r.Verdict = Inconclusive
	}
	return r
}

func worseFirst(a, b flaw) int {
	return cmp.Or(cmp.Compare(a.finding, b.finding), compareFloats(-math.Abs(a.rule-a.value), -math.Abs(b.rule-b.value)))
}

// compareFloats orders numbers, with NaN last.
func compareFloats(a, b float64) int { return cmp.Compare(-b, -a) }

func (b *block) element(f flaw) Element {
	e := Element{Finding: f.finding, Input: b.input, Rule: f.rule, Numerical: f.value, ErrorBar: f.bar()}
	if f.offset != wholeBlock {
		n := parts(b.dtype)
		e.Value, e.Imaginary, e.Index = b.values[f.offset], f.offset%n == 1, unravel(f.offset/n, b.shape)
	}
	return e
}

// unravel returns the index of the element at a row-major offset.
func unravel(offset int, shape []int) []int {
	index := make([]int, len(shape))
	for axis, size := range slices.Backward(shape) {
		index[axis], offset = offset%size, offset/size
	}
	return index
}
