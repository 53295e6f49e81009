package elementwise

import (
	"slices"
	"sync/atomic"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
)

// Configured is [WithAttrs] for loops that are made from the attributes. It keeps the latest, since a model calls an op
// with the same attributes again and again.
func Configured(name string, sets func(attr.List) []Set) *engine.Op {
	type entry struct {
		attrs attr.List
		loops *engine.Loops
	}
	var latest atomic.Pointer[entry]
	return WithAttrs(name, func(attrs attr.List) *engine.Loops {
		e := latest.Load()
		if e == nil || !slices.EqualFunc(e.attrs, attrs, attr.Attr.Equal) {
			e = &entry{slices.Clone(attrs), Table(sets(attrs)...)}
			latest.Store(e)
		}
		return e.loops
	})
}
