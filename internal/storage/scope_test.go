package storage

import (
	"testing"
	"unsafe"
)

func vector(t *testing.T, size int, scope *Scope) *Header {
	t.Helper()
	shape, err := NewShape([]int{size})
	if err != nil {
		t.Fatal(err)
	}
	return New(Float64, shape, scope)
}

func floats(h *Header) []float64 { return As[float64](h.Span()) }

func address(h *Header) unsafe.Pointer { return h.Span().Data }

func TestASizeClassHasOneSizeThatHoldsAllItsMembers(t *testing.T) {
	sizes := map[int]int{}
	for bytes := 1; bytes < 1<<29; bytes += 1 + bytes/100 {
		class, rounded := sizeClass(bytes)
		if known, seen := sizes[class]; seen && known != rounded || rounded < bytes || rounded > max(cacheLine, bytes+bytes/4) {
			t.Fatalf("%d bytes are in class %d, of %d bytes; that was %d before", bytes, class, rounded, known)
		}
		sizes[class] = rounded
	}
}

func TestABufferServesOneScopeAtATime(t *testing.T) {
	var pool Pool
	first, second := pool.Begin(), pool.Begin()
	a, b := vector(t, 5000, first), vector(t, 5000, second)
	view := a.View(1, ScalarShape)
	if address(a) == address(b) || uintptr(address(a))%cacheLine != 0 {
		t.Errorf("got buffers at %p and %p; want two, on cache lines", address(a), address(b))
	}
	first.End()
	first.End()
	if a.Check() == nil || view.Check() == nil || b.Check() != nil {
		t.Error("a scope must end its own tensors and their views, and no others")
	}
	if c, d := vector(t, 5000, second), vector(t, 5000, second); address(c) != address(a) || address(d) == address(a) {
		t.Error("the buffer of a scope that has ended must be used again, once")
	}
}

func TestAResultIsInTheLaterScopeAndNeverInALoan(t *testing.T) {
	var pool Pool
	earlier, later := pool.Begin(), pool.Begin()
	for i, c := range [][3]*Scope{
		{nil, nil, nil}, {nil, earlier, earlier}, {earlier, nil, earlier}, {earlier, later, later}, {later, earlier, later},
		{nil, earlier.loans, earlier}, {earlier, later.loans, later},
	} {
		if c[0].Inherit(c[1]) != c[2] {
			t.Errorf("case %d is in the wrong scope", i)
		}
	}
}

func TestACellIsOverwrittenOnlyWhenNobodyCanSee(t *testing.T) {
	var pool Pool
	for name, c := range map[string]struct {
		look    func(*Cell) *Header
		inPlace bool
	}{
		"Share":    {(*Cell).Share, false},
		"Constant": {(*Cell).Constant, false},
		"Set":      {func(c *Cell) *Header { h := c.value.Copy(nil); c.Set(h); return h }, false},
		"a loan":   {func(c *Cell) *Header { return c.Lend(pool.Begin()) }, false},
		"a loan beside one that has ended": {func(c *Cell) *Header {
			s, h := pool.Begin(), c.Lend(pool.Begin())
			c.Lend(s)
			s.End()
			return h
		}, false},
		"a loan that has ended": {func(c *Cell) *Header { s := pool.Begin(); defer s.EndLoans(); return c.Lend(s) }, true},
	} {
		var cell Cell
		cell.Init(vector(t, 4, nil))
		increment := func() (inPlace bool) {
			cell.Update(func(next, old *Header) { floats(next)[0], inPlace = floats(old)[0]+1, next == old })
			return inPlace
		}
		if increment() || !increment() {
			t.Fatal("the first value is its giver's, and the second the cell's own")
		}
		seen := c.look(&cell)
		if increment() != c.inPlace || seen.Check() == nil && floats(seen)[0] != 2 || floats(cell.Share())[0] != 3 {
			t.Errorf("after %s: the value seen is %v, and the cell's %v", name, floats(seen), floats(cell.Share()))
		}
	}
}

func TestScratchFreesABufferWithItsLastHold(t *testing.T) {
	s := NewScratch(nil)
	defer s.End()
	a := vector(t, 100, s.Scope())
	view := a.View(1, ScalarShape)
	s.Hold(a)
	s.Hold(view)
	if s.Exclusive(a) {
		t.Error("a buffer with a view is exclusive")
	}
	if s.Drop(a); !s.Exclusive(view) {
		t.Error("a buffer with one hold is not exclusive")
	}
	unheld := vector(t, 100, s.Scope())
	if s.Collect(); address(unheld) == address(a) || address(vector(t, 100, s.Scope())) != address(unheld) {
		t.Error("Collect must free the buffer that nobody holds, and that alone")
	}
	if s.Drop(view); address(vector(t, 100, s.Scope())) != address(a) {
		t.Error("the last Drop has not freed the buffer")
	}
}

func TestScratchLeavesAloneWhatOthersSee(t *testing.T) {
	var pool Pool
	for _, parent := range []*Scope{nil, pool.Begin()} {
		s := NewScratch(parent)
		imported, made := s.Import(vector(t, 100, parent)), vector(t, 100, s.Scope())
		s.Hold(imported)
		s.Hold(made)
		exported := s.Export(made)
		for _, h := range []*Header{imported, made} {
			if s.Exclusive(h) {
				t.Error("the scratch scope may overwrite a buffer that others see")
			}
			if s.Drop(h); address(vector(t, 100, s.Scope())) == address(h) {
				t.Error("a buffer that others see was used again")
			}
		}
		if s.End(); made.Check() == nil || exported.Check() != nil || exported.Scope != parent {
			t.Error("only what was exported may outlive the scratch scope, in its parent")
		}
		if parent != nil {
			if parent.End(); exported.Check() == nil {
				t.Error("an exported tensor has outlived its scope")
			}
		}
	}
}
