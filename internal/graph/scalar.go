package graph

import (
	"unsafe"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
)

// A shortcut is float64 arithmetic that takes one machine instruction, and so far less than the call of its loop.
type shortcut uint8

const (
	noShortcut shortcut = iota
	add
	sub
	mul
	div
	neg
	mulOrZero
)

var shortcuts = map[string]shortcut{
	"Add": add, "Sub": sub, "Mul": mul, "Square": mul, "Div": div, "Neg": neg, "MulOrZero": mulOrZero,
}

func shortcutOf(op *engine.Op, loop *engine.Loop) shortcut {
	if loop.In[0] != storage.Float64 {
		return noShortcut
	}
	return shortcuts[op.Name]
}

// A scalar is a register with room for any dtype.
type scalar struct{ float, rest float64 }

func (s *scalar) span() storage.Span { return storage.Span{Data: unsafe.Pointer(s), Len: 1} }

func (s *scalar) bytes() []byte { return (*[unsafe.Sizeof(scalar{})]byte)(unsafe.Pointer(s))[:] }

func (f *fusion) runScalars(tensors []*storage.Header) {
	w := workspaces.Get().(*workspace)
	r := unsafe.Slice((*scalar)(unsafe.Pointer(&w.words(2 * f.registers)[0])), f.registers)
	inputs := len(tensors) - len(f.results)
	for i, h := range tensors[:inputs] {
		copy(r[i].bytes(), h.Bytes())
	}
	f.execute(r)
	for i, h := range tensors[inputs:] {
		copy(h.Bytes(), r[inputs+i].bytes())
	}
	workspaces.Put(w)
}

func (f *fusion) execute(r []scalar) {
	for i := range f.code {
		c := &f.code[i]
		dst, a, b := &r[c.dst], &r[c.in[0]], &r[c.in[1]]
		switch c.shortcut {
		case add:
			dst.float = a.float + b.float
		case sub:
			dst.float = a.float - b.float
		case mul:
			dst.float = a.float * b.float
		case div:
			dst.float = a.float / b.float
		case neg:
			dst.float = -a.float
		case mulOrZero:
			if a.float == 0 || b.float == 0 {
				dst.float = 0
			} else {
				dst.float = a.float * b.float
			}
		default:
			c.loop.Run(dst.span(), a.span(), b.span(), r[c.in[2]].span())
		}
	}
}
