package storage

// Another starts a scope on the same pool as s.
func (s *Scope) Another() *Scope { return s.pool.Begin() }

// Borrow returns a view of h, on no recorder, as a tensor of s. The scope that h is in must outlast s.
func (s *Scope) Borrow(h *Header) *Header { return h.moved(s) }
