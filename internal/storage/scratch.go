package storage

import (
	"sync"
	"unsafe"
)

// Scratch is the private scope of one backward sweep, or one run of a trace. The sweep counts its references to each buffer made there, so it
// knows which it may overwrite or use again. No tensor of it may reach a user or a recorder except through Export.
type Scratch struct {
	parent *Scope // where exported tensors go; nil for the garbage collector
	scope  *Scope // made on first use, which a sweep over scalars never comes to
}

// sparePools serve the sweeps that run outside any scope.
var sparePools = sync.Pool{New: func() any { return new(Pool) }}

// NewScratch returns a scratch scope inside parent, which may be nil.
func NewScratch(parent *Scope) Scratch { return Scratch{parent: parent} }

// Import returns h, which is on no open recorder, as a tensor whose results are made in the scratch scope.
func (s *Scratch) Import(h *Header) *Header {
	if h.Shape.Size <= 1 || h.Scope != nil && h.Scope != s.parent { // too small to matter, here already, or not ours to move
		return h
	}
	return h.moved(s.Scope())
}

// Scope returns the scope in which to make results.
func (s *Scratch) Scope() *Scope {
	if s.scope == nil {
		s.scope = &Scope{order: clock.Add(1)}
		if s.parent != nil {
			s.scope.pool = s.parent.pool
		} else {
			s.scope.pool = sparePools.Get().(*Pool)
		}
	}
	return s.scope
}

// InUse reports whether anything has been imported. Until then, there is nothing to count.
func (s *Scratch) InUse() bool { return s.scope != nil }

func (s *Scratch) has(h *Header) bool { return s.scope != nil && h.Scope == s.scope }

func (s *Scratch) owns(h *Header) bool {
	return s.has(h) && h.buffer != nil && h.buffer.scratch == s.scope
}

// Export returns h as a tensor that anyone may see. Its buffer is no longer the sweep's. h must be held.
func (s *Scratch) Export(h *Header) *Header {
	if !s.has(h) {
		return h
	}
	if s.owns(h) {
		s.Collect() // takes the buffer off the list of new ones
		b := h.buffer
		b.scratch, b.holds = nil, 0
		if s.parent != nil {
			s.parent.pool.mu.Lock()
			b.next, s.parent.buffers = s.parent.buffers, b
			s.parent.pool.mu.Unlock()
		}
	}
	return h.moved(s.parent)
}

// Hold counts a reference to h.
func (s *Scratch) Hold(h *Header) {
	if s.owns(h) {
		h.buffer.holds++
	}
}

// Drop ends a reference that Hold counted. The last one frees the buffer.
func (s *Scratch) Drop(h *Header) {
	if !s.owns(h) {
		return
	}
	s.Collect()
	if h.buffer.holds--; h.buffer.holds == 0 {
		s.scope.pool.mu.Lock()
		s.scope.pool.put(h.buffer)
		s.scope.pool.mu.Unlock()
	}
}

// Exclusive reports whether the one reference to h's buffer is the caller's.
func (s *Scratch) Exclusive(h *Header) bool { return s.owns(h) && h.buffer.holds == 1 }

// Offer has the next result that is made in the scope, which must have h's dtype and shape, overwrite h, if the one reference
// to h's buffer is the caller's. That result must be computed from h element by element.
func (s *Scratch) Offer(h *Header) {
	if s.Exclusive(h) && h.data == h.buffer.data && len(h.Bytes()) > int(unsafe.Sizeof(h.inline)) { // a smaller result takes no buffer
		s.scope.offered = h.buffer
	}
}

// Collect frees the buffers made since the last call that nobody holds. Drop and Export call it too, so a new tensor
// must be held before either.
func (s *Scratch) Collect() {
	if s.scope != nil && s.scope.buffers != nil {
		s.collect()
	}
}

func (s *Scratch) collect() {
	s.scope.pool.mu.Lock()
	defer s.scope.pool.mu.Unlock()
	for s.scope.buffers != nil {
		b := s.scope.buffers
		s.scope.buffers, b.next = b.next, nil
		if b.holds == 0 {
			s.scope.pool.put(b)
		}
	}
}

// End ends the scope. Buffers that are still held, as after an error, go to the garbage collector.
func (s *Scratch) End() {
	if s.scope == nil {
		return
	}
	s.Collect()
	s.scope.ended.Store(true)
	if s.parent == nil {
		sparePools.Put(s.scope.pool)
	}
}
