package storage

import (
	"iter"
	"sync"
	"sync/atomic"
)

// An Origin lists the variables that a value was computed from. A tape that meets the value as a constant learns from
// it that a gradient may be going missing. An Origin never changes, so results share their inputs'.
type Origin struct {
	Reads    *ReadSet // the latest tape that read a variable behind the value, if any
	versions *link    // the variables that were read through no tape
}

type link struct {
	version *Version
	next    *link
	length  int
}

// A Version is one value of a variable. Once that is replaced, what came from it is an ordinary constant.
type Version struct {
	cell   atomic.Pointer[Cell] // nil once replaced
	origin Origin               // lists this version alone
}

func newVersion(c *Cell) *Version {
	v := new(Version)
	v.cell.Store(c)
	v.origin.versions = &link{version: v, length: 1}
	return v
}

// A ReadSet is the variables that one tape has read directly. One mark stands for them all, so that following a model's
// variables through its ops costs a comparison of pointers.
type ReadSet struct {
	Level  *Level
	origin Origin
	mu     sync.Mutex
	cells  []*Cell
}

// NewReadSet returns an empty set for the tape at a level.
func NewReadSet(l *Level) *ReadSet {
	r := &ReadSet{Level: l}
	r.origin.Reads = r
	return r
}

// Add adds c to the set, and returns the mark for its value.
func (r *ReadSet) Add(c *Cell) *Origin {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cells = append(r.cells, c)
	return &r.origin
}

// Cells returns the set's members so far.
func (r *ReadSet) Cells() []*Cell {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cells
}

// Constants yields the variables whose present values were read through no tape.
func (o *Origin) Constants() iter.Seq[*Cell] {
	return func(yield func(*Cell) bool) {
		for l := o.versions; l != nil; l = l.next {
			if c := l.version.cell.Load(); c != nil && !yield(c) {
				return
			}
		}
	}
}

// Join returns the origin of a result whose inputs have the origins o and other. Either may be nil.
func (o *Origin) Join(other *Origin) *Origin {
	if other == nil || other == o {
		return o
	}
	return o.join(other)
}

func (o *Origin) join(other *Origin) *Origin {
	if o == nil {
		return other
	}
	joined := Origin{Reads: o.Reads, versions: union(o.versions, other.versions)}
	if r := other.Reads; r != nil && (o.Reads == nil || r.Level.Inside(o.Reads.Level)) {
		joined.Reads = r
	}
	switch joined {
	case *o:
		return o
	case *other:
		return other
	}
	return new(joined)
}

// union adds the shorter list to the longer. It drops replaced versions as it grows, so a value that is
// carried through many updates keeps a short list.
func union(a, b *link) *link {
	if a == nil || b != nil && b.length > a.length {
		a, b = b, a
	}
	tail := a
	for b != nil && tail.length > b.length {
		tail = tail.next
	}
	for ; b != nil && b != tail; b, tail = b.next, tail.next { // a shared tail is in both already
		if b.version.cell.Load() != nil && !a.contains(b.version) {
			a = a.current().with(b.version)
		}
	}
	return a
}

func (l *link) contains(v *Version) bool {
	for ; l != nil; l = l.next {
		if l.version == v {
			return true
		}
	}
	return false
}

func (l *link) with(v *Version) *link {
	if l == nil {
		return v.origin.versions
	}
	return &link{v, l, l.length + 1}
}

// current returns the list without its replaced versions, sharing what it can.
func (l *link) current() *link {
	if l == nil {
		return nil
	}
	switch rest := l.next.current(); {
	case l.version.cell.Load() == nil:
		return rest
	case rest != l.next:
		return rest.with(l.version)
	}
	return l
}
