package einsum

import "slices"

// Needed reports whether a label is in the output, or in a term other than the i-th and the j-th.
func (e *Equation) Needed(label Label, terms [][]Label, i, j int) bool {
	for k, term := range terms {
		if k != i && k != j && slices.Contains(term, label) {
			return true
		}
	}
	return slices.Contains(e.Output, label)
}

// NextPair returns the two terms to contract next, with i < j. It is greedy: of the pairs that share a label, if any do,
// it takes the one that shrinks the operands most, and then the one with the fewest multiplications.
func (e *Equation) NextPair(terms [][]Label) (i, j int) {
	if len(terms) == 2 {
		return 0, 1
	}
	var least []float64
	for b := range terms {
		for a := range b {
			if cost := e.cost(terms, a, b); least == nil || slices.Compare(cost, least) < 0 {
				i, j, least = a, b, cost
			}
		}
	}
	return i, j
}

func (e *Equation) cost(terms [][]Label, i, j int) []float64 {
	all := slices.Concat(terms[i], terms[j])
	slices.Sort(all)
	all = slices.Compact(all)
	unrelated, work := 0.0, e.size(all)
	if len(all) == len(terms[i])+len(terms[j]) {
		unrelated = 1
	}
	result := slices.DeleteFunc(all, func(l Label) bool { return !e.Needed(l, terms, i, j) })
	return []float64{unrelated, e.size(result) - e.size(terms[i]) - e.size(terms[j]), work}
}

// size is a float, because a contraction that is not chosen may overflow an int.
func (e *Equation) size(labels []Label) float64 {
	size := 1.0
	for _, label := range labels {
		size *= float64(e.Sizes[label])
	}
	return size
}
