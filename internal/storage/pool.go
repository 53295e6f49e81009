package storage

import (
	"math/bits"
	"sync"
	"unsafe"

	"github.com/gradtape/gradtape/internal/count"
	"github.com/gradtape/gradtape/internal/kernel"
)

const cacheLine = 64

// A buffer is a block of pooled memory.
type buffer struct {
	data   unsafe.Pointer
	next   *buffer // in a free list, or in a scope's list
	class  int
	memory kernel.Memory // which data points into

	scratch *Scope // the Scratch that may overwrite the buffer, if any
	holds   int    // its count of references
}

// A Pool holds buffers between the scopes that use them. The zero value is ready.
type Pool struct {
	mu   sync.Mutex
	free []*buffer // a stack for each size class, so that the buffer most likely to be in cache goes first
	made int
}

// sizeClass rounds bytes up to one of four sizes between two powers of two.
func sizeClass(bytes int) (class, rounded int) {
	n := max(bytes, cacheLine) - 1
	shift := bits.Len(uint(n)) - 3
	return shift*4 + n>>shift&3, (n>>shift + 1) << shift
}

// get is called with the lock held.
func (p *Pool) get(bytes int) *buffer {
	class, rounded := sizeClass(bytes)
	if class >= len(p.free) {
		p.free = append(p.free, make([]*buffer, class+1-len(p.free))...)
	}
	if b := p.free[class]; b != nil {
		p.free[class] = b.next
		b.memory.Reuse()
		count.BytesReused.Add(bytes)
		return b
	}
	// Large blocks start on page boundaries. Staggering keeps an op's operands out of each other's cache sets.
	stagger := 0
	if rounded >= 16<<10 {
		p.made++
		stagger = p.made * 5 % 64 * cacheLine
	}
	count.BytesAllocated.Add(rounded + stagger)
	memory := kernel.NewMemory(rounded + stagger)
	return &buffer{data: unsafe.Add(memory.Data, stagger), class: class, memory: memory}
}

// put is called with the lock held.
func (p *Pool) put(b *buffer) {
	b.next, b.scratch = p.free[b.class], nil
	p.free[b.class] = b
}
