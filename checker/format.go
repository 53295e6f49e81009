package checker

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/gradtape/gradtape/tensor"
)

func name[E ~uint8](value E, names ...string) string {
	if int(value) < len(names) && names[value] != "" {
		return names[value]
	}
	return fmt.Sprintf("%T(%d)", value, uint8(value))
}

// String returns "pass", "fail" or "inconclusive".
func (v Verdict) String() string { return name(v, "inconclusive", "pass", "fail") }

// String returns the method in a few words.
func (m Method) String() string { return name(m, "element by element", "along random directions") }

// String returns the finding in a word or two.
func (f Finding) String() string {
	return name(f, "", "mismatch", "not deterministic", "not finite", "jump", "corner", "too faint")
}

// String returns the pattern in a few words.
func (p Pattern) String() string {
	return name(p, "no pattern", "zero", "sign flipped", "conjugated", "a constant factor", "transposed", "reversed",
		"upstream ignored", "not linear in the upstream gradient")
}

// String returns the cause in a word or two.
func (c Cause) String() string { return name(c, "", "wrong rule", "cut", "copied", "not smooth") }

func describe(p Pattern, factor float64) string {
	if p == Scaled {
		return fmt.Sprintf("%v, %.6g times the true gradient", p, factor)
	}
	return p.String()
}

// String says what the culprit did, and where.
func (c Culprit) String() string {
	const cut = "every rule is right, but the gradient was cut"
	call := fmt.Sprintf("%s, called at %s:%d", c.Op, c.File, c.Line)
	switch {
	case c.Cause == WrongRule && c.Pattern != NoPattern:
		return fmt.Sprintf("wrong rule (%s): %s", describe(c.Pattern, c.Factor), call)
	case c.Cause == WrongRule:
		return "wrong rule: " + call
	case c.Cause == NotSmooth:
		return "no derivative at its inputs: " + call
	case c.Cause == Copied && c.Op == "":
		return cut + ": an output was made from values copied off the tape"
	case c.Cause == Copied:
		return cut + ": a value was copied off the tape, and came back in " + call
	case c.Op == "":
		return cut + ", somewhere in Go code that reads the inputs' values"
	}
	return cut + " by " + call
}

var advice = map[Finding]string{
	Nondeterministic: "the same inputs gave other outputs; draw random keys outside the function",
	NonFinite:        "a value or a derivative is NaN or infinite; move the inputs inside the function's domain",
	Jump:             "the function is not continuous, so it has no derivative here; move the inputs a little",
	Corner:           "the slopes on the two sides differ, so there is no derivative here; move the inputs a little",
	Faint:            "the derivative is lost in the function's rounding; remove large offsets, or check a smaller part",
}

// shown is the most elements that a report prints.
const shown = 5

// String returns the verdict, its causes and the worst elements.
func (r *Report) String() string {
	var b strings.Builder
	counts := map[Finding]int{}
	for _, e := range r.Elements {
		counts[e.Finding]++
	}
	fmt.Fprintf(&b, "%v at order %d", r.Verdict, r.Order)
	if r.ForwardMode {
		b.WriteString(", in forward mode")
	}
	fmt.Fprintf(&b, ": %d agreed", r.Agreed)
	for f := Mismatch; f <= Faint; f++ {
		if counts[f] > 0 {
			fmt.Fprintf(&b, ", %d %v", counts[f], f)
		}
	}
	if r.Agreed == 0 && len(r.Elements) == 0 && r.Verdict != Fail {
		b.WriteString("; there was nothing to compare")
	}
	b.WriteByte('\n')
	for _, c := range r.Culprits {
		fmt.Fprintf(&b, "  %v\n", c)
	}
	if r.Pattern != NoPattern {
		fmt.Fprintf(&b, "  pattern: %s\n", describe(r.Pattern, r.Factor))
	}
	for f := Nondeterministic; f <= Faint && r.Verdict == Inconclusive; f++ {
		if counts[f] > 0 {
			fmt.Fprintf(&b, "  %v: %s\n", f, advice[f])
		}
	}
	if r.Verdict == Inconclusive && counts[Faint] > 0 && r.Precision != tensor.Float64 {
		b.WriteString("  a captured tensor cannot be widened to float64; pass it as an input, or in the batch\n")
	}
	r.writeElements(&b)
	fmt.Fprintf(&b, "  checked %v, in %v", r.Method, r.Precision)
	if r.Precision != tensor.Float64 {
		b.WriteString(" (the function works in nothing wider)")
	}
	fmt.Fprintf(&b, ", to a relative error of %.1e; %d evaluations, seed %d", r.Tolerance, r.Evaluations, r.Seed)
	return b.String()
}

func (r *Report) writeElements(b *strings.Builder) {
	if len(r.Elements) == 0 {
		return
	}
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "  where\tvalue\trule\tnumerical\terror bar\tfinding")
	for _, e := range r.Elements[:min(shown, len(r.Elements))] {
		if e.Input < 0 {
			fmt.Fprintf(w, "  outputs %v\t%.6g\t\t\t\t%v\n", e.Index, e.Value, e.Finding)
		} else {
			fmt.Fprintf(w, "  %s\t%.6g\t%.8g\t%.8g\t%.1e\t%v\n", r.place(e), e.Value, e.Rule, e.Numerical, e.ErrorBar, e.Finding)
		}
	}
	w.Flush()
	if more := len(r.Elements) - shown; more > 0 {
		fmt.Fprintf(b, "  and %d more\n", more)
	}
}

func (r *Report) place(e Element) string {
	place := fmt.Sprint("input ", e.Input)
	switch {
	case r.Order > 1 && e.Input >= r.inputs:
		place = fmt.Sprint("seed ", e.Input-r.inputs)
	case r.Variables != nil:
		place = fmt.Sprint("variable ", e.Input)
	}
	switch {
	case e.Index == nil:
		return place + ", as a whole"
	case e.Imaginary:
		return fmt.Sprintf("%s %v imag", place, e.Index)
	}
	return fmt.Sprintf("%s %v", place, e.Index)
}
