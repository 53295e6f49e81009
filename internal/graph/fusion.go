package graph

import (
	"sync"
	"unsafe"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
)

// A fusion runs element-wise ops of one size over a block of elements at a time, so that the values between them live in
// registers: blocks of memory that stay in the first-level cache. With a size of 1, a register is one scalar.
type fusion struct {
	size, block int // in elements
	code        []instruction

	// The registers are the step's inputs, then its results, then the temporaries.
	ports     []port
	results   []value
	registers int
	width     int // of the widest element
}

// A port is a register that stands for a tensor.
type port struct {
	width    int
	repeated bool // its first element serves for all
}

type instruction struct {
	loop     *engine.Loop
	dst      int32
	in       [3]int32 // an op with fewer inputs repeats its last
	shortcut shortcut
}

// blockBytes keeps the half dozen registers of a typical chain, and the streams that feed it, within a 32 KiB cache.
const blockBytes = 4 << 10

// fuse returns the fusion of a group, with the values that it reads from other steps, and those that it gives them.
func fuse(g *Graph, group []*node, escapes []bool) (f *fusion, in, out []ID) {
	f = &fusion{size: g.values[group[0].out].shape.Size}
	register, lastUse := map[ID]int32{}, make(map[ID]int, len(group))
	for i, n := range group {
		for _, id := range n.in {
			if _, known := lastUse[id]; !known {
				register[id], in = int32(len(in)), append(in, id)
				f.addPort(g.values[id].kind, g.values[id].shape.Size < f.size || g.values[id].uniform())
			}
			lastUse[id] = i
		}
		lastUse[n.out] = i
	}
	for _, n := range group {
		if escapes[n.out] {
			register[n.out], out = int32(len(f.ports)), append(out, n.out)
			f.results = append(f.results, g.values[n.out])
			f.addPort(g.values[n.out].kind, false)
		}
	}
	f.registers = len(f.ports)
	var free []int32
	for i, n := range group {
		dst, isPort := register[n.out]
		if !isPort {
			if len(free) == 0 {
				free, f.registers = append(free, int32(f.registers)), f.registers+1
			}
			dst, free = free[len(free)-1], free[:len(free)-1]
			register[n.out] = dst
		}
		f.keepOneFull(f.emit(g, n, dst, func(id ID) int32 { return register[id] }), g, n)
		for _, id := range n.in {
			if r, held := register[id]; held && lastUse[id] == i && int(r) >= len(f.ports) {
				free = append(free, r)
				delete(register, id)
			}
		}
	}
	f.block = min(f.size, blockBytes/f.width)
	return f, in, out
}

// emit appends the instruction for an op, and returns it.
func (f *fusion) emit(g *Graph, n *node, dst int32, register func(ID) int32) instruction {
	loop := &n.op.Loops(n.attrs)[g.values[n.in[len(n.in)-1]].kind]
	code := instruction{loop: loop, dst: dst, shortcut: shortcutOf(n.op, loop)}
	for j := range code.in {
		code.in[j] = register(n.in[min(j, len(n.in)-1)])
	}
	f.code, f.width = append(f.code, code), max(f.width, loop.Out.Width())
	return code
}

func (f *fusion) addPort(kind storage.Kind, repeated bool) {
	f.ports, f.width = append(f.ports, port{kind.Width(), repeated}), max(f.width, kind.Width())
}

// keepOneFull undoes the repeating of a uniform constant where a loop would otherwise have no operand of full length.
func (f *fusion) keepOneFull(code instruction, g *Graph, n *node) {
	for _, r := range code.in {
		if int(r) >= len(f.ports) || !f.ports[r].repeated {
			return
		}
	}
	for j, id := range n.in {
		f.ports[code.in[j]].repeated = g.values[id].shape.Size < f.size
	}
}

// A workspace is one thread's registers.
type workspace struct {
	memory []uint64
	spans  []storage.Span
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// words returns at least n undefined words, starting on a cache line.
func (w *workspace) words(n int) []uint64 {
	if len(w.memory) < n+8 {
		w.memory = make([]uint64, n+8)
	}
	return w.memory[-uintptr(unsafe.Pointer(&w.memory[0]))%64/8:]
}

// threadWork is the fewest element-operations that are worth a thread.
const threadWork = 1 << 15

// run computes the results, given the tensor of each port.
func (f *fusion) run(tensors []*storage.Header) {
	if f.size == 1 {
		f.runScalars(tensors)
		return
	}
	blocks, grain := (f.size+f.block-1)/f.block, 1+threadWork/f.block/len(f.code)
	if blocks < 2*grain {
		f.runBlocks(tensors, 0, blocks)
		return
	}
	kernel.Balanced(blocks, (grain+1)/2, func(lo, hi int) { f.runBlocks(tensors, lo, hi) })
}

func (f *fusion) runBlocks(tensors []*storage.Header, lo, hi int) {
	w := workspaces.Get().(*workspace)
	stride := (f.block*f.width + 63) / 64 * 8
	memory := w.words((f.registers - len(f.ports)) * stride)
	w.spans = append(w.spans[:0], make([]storage.Span, f.registers)...)
	spans := w.spans
	for start := lo * f.block; start < min(hi*f.block, f.size); start += f.block {
		n := min(f.block, f.size-start)
		for r, p := range f.ports {
			if p.repeated {
				spans[r] = tensors[r].Span().Cut(0, 1, p.width)
			} else {
				spans[r] = tensors[r].Span().Cut(start, n, p.width)
			}
		}
		for r := len(f.ports); r < len(spans); r++ {
			spans[r] = storage.Span{Data: unsafe.Pointer(&memory[(r-len(f.ports))*stride]), Len: n}
		}
		for i := range f.code {
			c := &f.code[i]
			c.loop.Run(spans[c.dst], spans[c.in[0]], spans[c.in[1]], spans[c.in[2]])
		}
	}
	clear(spans)
	workspaces.Put(w)
}
