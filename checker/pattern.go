package checker

import (
	"math"
	"slices"
)

// pattern returns what a comparison's mismatches have in common, and the factor if that is it.
func (c *comparison) pattern() (Pattern, float64) {
	mismatches := c.mismatches()
	if len(mismatches) == 0 {
		return NoPattern, 0
	}
	// all reports whether each numerical derivative is what a theory expects.
	all := func(expected func(f flaw) float64) bool {
		return !slices.ContainsFunc(mismatches, func(f flaw) bool {
			return !(math.Abs(expected(f)-f.value) <= safety*f.bar()+2*c.tolerance*math.Abs(f.value))
		})
	}
	moved := func(to func(b *block, element int) int) func(flaw) float64 {
		return func(f flaw) float64 {
			b := &c.blocks[f.block]
			n := parts(b.dtype)
			return c.gradients[f.block][to(b, f.offset/n)*n+f.offset%n]
		}
	}
	surest := slices.MinFunc(mismatches, func(a, b flaw) int { return compareFloats(a.bar()/math.Abs(a.value), b.bar()/math.Abs(b.value)) })
	factor := surest.rule / surest.value
	switch {
	case !slices.ContainsFunc(mismatches, func(f flaw) bool { return f.rule != 0 }):
		return Zero, 0
	case !slices.ContainsFunc(mismatches, func(f flaw) bool { return parts(c.blocks[f.block].dtype) == 1 || f.offset%2 == 0 }) &&
		all(func(f flaw) float64 { return -f.rule }):
		return Conjugated, 0
	case all(func(f flaw) float64 { return -f.rule }):
		return SignFlipped, 0
	case all(moved(transposed)):
		return Transposed, 0
	case all(moved(func(b *block, i int) int { return len(b.values)/parts(b.dtype) - 1 - i })):
		return Reversed, 0
	case len(mismatches) > 1 && finite(factor) && all(func(f flaw) float64 { return f.rule / factor }):
		return Scaled, factor
	}
	return NoPattern, 0
}

// transposed returns where an element goes when a block's last two axes are swapped.
func transposed(b *block, element int) int {
	if len(b.shape) < 2 {
		return element
	}
	rows, columns := b.shape[len(b.shape)-2], b.shape[len(b.shape)-1]
	within := element % (rows * columns)
	return element - within + within%columns*rows + within/columns
}
