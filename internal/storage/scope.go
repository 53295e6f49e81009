package storage

import "sync/atomic"

// A Scope is one lease on a pool. The tensors made in it are valid until it ends.
type Scope struct {
	pool    *Pool
	order   uint64
	ended   atomic.Bool
	buffers *buffer // guarded by the pool's lock
	offered *buffer // by a Scratch, for the next result

	loans  *Scope // the scope of the variables' storage that this one has borrowed
	lender *Scope // the inverse of loans
}

// Begin starts a scope.
func (p *Pool) Begin() *Scope {
	pair := new([2]Scope)
	s, loans := &pair[0], &pair[1]
	s.pool, s.order, s.loans = p, clock.Add(1), loans
	loans.lender = s
	return s
}

// Inherit returns the scope of a result whose inputs are in s and other: the later one. Either may be nil.
func (s *Scope) Inherit(other *Scope) *Scope {
	if other == nil {
		return s
	}
	if other.lender != nil {
		other = other.lender
	}
	if s == nil || other.order > s.order {
		return other
	}
	return s
}

func (s *Scope) take(bytes int) *buffer {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if b := s.offered; b != nil {
		s.offered = nil
		return b
	}
	b := s.pool.get(bytes)
	b.next, s.buffers = s.buffers, b
	if s.loans == nil {
		b.scratch = s
	}
	return b
}

// Begun reports whether s came from a pool.
func (s *Scope) Begun() bool { return s.pool != nil }

// Ended reports whether End has been called.
func (s *Scope) Ended() bool { return s.ended.Load() }

// Borrowed reports whether h shares the storage of a variable that s has read.
func (s *Scope) Borrowed(h *Header) bool { return h.Scope == s.loans }

// EndLoans ends the tensors that share variables' storage, so that an optimizer can overwrite it.
func (s *Scope) EndLoans() { s.loans.ended.Store(true) }

// End makes the scope's tensors invalid, and gives their buffers back.
func (s *Scope) End() {
	s.EndLoans()
	s.ended.Store(true)
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	for s.buffers != nil {
		b := s.buffers
		s.buffers = b.next
		s.pool.put(b)
	}
}

// Enter returns a view of h in the scope, if h is in no scope and on no open recorder, and otherwise h.
func (s *Scope) Enter(h *Header) *Header {
	if h = h.Live(); h.Scope != nil || h.Level != nil {
		return h
	}
	return h.moved(s)
}

func (h *Header) moved(to *Scope) *Header {
	v := h.Alias()
	v.Scope, v.Origin = to, h.Origin
	return v
}

// Another starts a scope on the same pool as s.
func (s *Scope) Another() *Scope { return s.pool.Begin() }

// Borrow returns a view of h, on no recorder, as a tensor of s. The scope that h is in must outlast s.
func (s *Scope) Borrow(h *Header) *Header { return h.moved(s) }
