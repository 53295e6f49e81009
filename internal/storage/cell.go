package storage

import (
	"slices"
	"sync"
)

// A Cell is a variable: a value that can be replaced, and overwritten where nobody would notice.
type Cell struct {
	Kind  Kind
	Shape *Shape

	mu        sync.Mutex
	value     *Header
	shared    bool     // value has been seen by someone who may keep it
	borrowers []*Scope // the scopes that have seen it, and will let go
	version   *Version // made when first asked for
}

// Init gives the cell its first value, which is detached.
func (c *Cell) Init(h *Header) { c.Kind, c.Shape, c.value, c.shared = h.Kind, h.Shape, h, true }

// Share returns the value for good, with no origin.
func (c *Cell) Share() *Header {
	if t := CurrentTracer(); t != nil {
		return t.Value(c)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shared = true
	return c.value.Alias()
}

// Constant returns the value for good, marked as having come from this cell unwatched.
func (c *Cell) Constant() *Header {
	var h *Header
	if t := CurrentTracer(); t != nil {
		h = t.Value(c)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if h == nil {
		h, c.shared = c.value.Alias(), true
	}
	if c.version == nil {
		c.version = newVersion(c)
	}
	h.SetOrigin(&c.version.origin)
	return h
}

// Lend returns the value until the scope's loans end.
func (c *Cell) Lend(s *Scope) *Header {
	if t := CurrentTracer(); t != nil {
		return t.Value(c)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.shared && !slices.Contains(c.borrowers, s.loans) {
		c.borrowers = append(slices.DeleteFunc(c.borrowers, (*Scope).Ended), s.loans)
	}
	return c.value.moved(s.loans)
}

// Set replaces the value with a detached one of the same kind and shape.
func (c *Cell) Set(h *Header) {
	refuseIfTracing()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replace(h, true)
}

// Update atomically replaces the value by what f writes to next. next is old itself when nobody else can see that.
// f must keep neither.
func (c *Cell) Update(f func(next, old *Header)) {
	refuseIfTracing()
	c.mu.Lock()
	defer c.mu.Unlock()
	next := c.value
	if c.borrowers = slices.DeleteFunc(c.borrowers, (*Scope).Ended); c.shared || len(c.borrowers) > 0 {
		next = New(c.Kind, c.Shape, nil)
	}
	f(next, c.value)
	c.replace(next, false)
}

func (c *Cell) replace(h *Header, shared bool) {
	clear(c.borrowers)
	c.value, c.shared, c.borrowers = h, shared, c.borrowers[:0]
	if c.version != nil {
		c.version.cell.Store(nil)
		c.version = nil
	}
}
