package kernel

import "cmp"

const (
	lineBytes = 64
	tileRows  = 6 // the height of the tile of C that the assembly keeps in registers
	thin      = 4 // the most rows or columns of a product that is treated as so many matrix-vector products
)

// tileBytes is the width of each set's tile. A set without one leaves products to the portable twin.
var tileBytes = [len(setNames)]int{setAVX2: 2 * 32, setAVX512: 4 * 64, setNEON: 4 * 16}

var (
	level1 = cmp.Or(cacheSize(1), 32<<10)
	level2 = cmp.Or(cacheSize(2), 512<<10)
)

// panelWidth returns the number of columns in a tile, and so in a panel of B.
func panelWidth[E Float]() int { return max(tileBytes[active], 32) / sizeOf[E]() }

// gemmSerial computes a product that has no size of 0, on this thread.
func gemmSerial[E Float](p *Product[E]) {
	const longEnough = 16 // for an inner product to pay for summing its lanes
	switch {
	case tileBytes[active] == 0:
		GemmPortable(*p)
	case p.M <= thin && p.K >= longEnough && p.B.Transposed && p.N > p.M:
		gemmDots(p, p.A, p.M, p.B, p.N, true)
	case p.N <= thin && p.K >= longEnough*p.N && !p.A.Transposed:
		gemmDots(p, p.B.transpose(), p.N, p.A, p.M, false)
	case p.N <= 2*thin && p.N < panelWidth[E]() && p.K >= longEnough*p.N/2 && p.A.Transposed && p.M > 2*p.N:
		gemmFlipped(p)
	default:
		gemmBlocked(p)
	}
}

// gemmBlocked multiplies A by one block of B after another. A block fits in the second-level cache.
func gemmBlocked[E Float](p *Product[E]) {
	size, width := sizeOf[E](), panelWidth[E]()
	line := lineBytes / size
	// An operand is used where it lies if it is read only a few times, or if it all stays in the first-level cache.
	bigA := p.A.Transposed && p.M > 2*tileRows && p.K > level1/size/max(p.A.Stride, 1)
	bigB := p.K > level1*3/4/size/max(p.B.Stride, 1)
	packA := bigA && p.N > 2*width && p.M > 3*tileRows
	packB := p.B.Transposed || packA || bigB && p.M > 3*tileRows

	deepest := level1 / 128 // a strip of A takes a fraction of the cache
	switch {
	case bigB && !packB && p.N > width:
		deepest = 16 // as many rows of B as the processor prefetches at once
	case bigA && !packA:
		deepest /= 2 // the lines of A that one strip reads must last until the next
	}
	height, depth, breadth := p.M, evenly(p.K, deepest, 1), p.N
	var packedA, packedB []E
	panel := depth*width + line // the extra line spreads the panels over the cache's sets
	if packB {
		breadth = evenly(p.N, max(level2/2/size/depth, width), width)
		sizeA, sizeB := 0, breadth/width*panel
		if packA {
			height = min(p.M, 8*tileRows)
			sizeA = height * (depth + line)
		}
		r := borrow[E](sizeB + sizeA)
		defer r.giveBack()
		packedB, packedA = r.data[:sizeB], r.data[sizeB:]
	}

	for j := 0; j < p.N; j += breadth {
		n, bias, accumulate := min(breadth, p.N-j), p.Bias, 0
		if bias != nil {
			bias = bias[j:]
		}
		if p.Accumulate {
			accumulate = 1
		}
		for k := 0; k < p.K; k += depth {
			d, b, stepB, panelB := min(depth, p.K-k), p.B.from(k, j), p.B.Stride, width
			if packB {
				packPanels(packedB, panel, b, &p.B, d, n)
				b, stepB, panelB = packedB, width, panel
			}
			for i := 0; i < p.M; i += height {
				m, a := min(height, p.M-i), p.A.from(i, k)
				rowA, stepA := p.A.steps()
				if packA {
					transposeFloats(packedA, depth+line, a, p.A.Stride, d, m)
					a, rowA, stepA = packedA, depth+line, 1
				}
				blockVec(m, n, d, a, rowA, stepA, b, stepB, panelB, p.C[i*p.StrideC+j:], p.StrideC, bias, accumulate)
			}
			bias, accumulate = nil, 1
		}
	}
}

// evenly returns the size, a multiple of unit, that cuts n into the fewest nearly equal blocks of about limit or less.
func evenly(n, limit, unit int) int {
	if n > limit {
		n = ceilDiv(n, ceilDiv(n, limit))
	}
	return ceilDiv(n, unit) * unit
}

// packPanels copies k × n elements of m, from src on, into panels that lie panel elements apart.
func packPanels[E Float](dst []E, panel int, src []E, m *Matrix[E], k, n int) {
	if !m.Transposed {
		packVec(dst, panel, src, m.Stride, k, n)
		return
	}
	for j, at, width := 0, 0, panelWidth[E](); j < n; j, at = j+width, at+panel {
		transposeFloats(dst[at:], width, src[j*m.Stride:], m.Stride, min(width, n-j), k)
	}
}

// gemmDots computes a thin product as the inner products of a few vectors with the stored rows of a matrix. Each vector
// gives a row of C if byRows is set, and otherwise a column.
func gemmDots[E Float](p *Product[E], vectors Matrix[E], count int, matrix Matrix[E], rows int, byRows bool) {
	if _, across := vectors.steps(); across != 1 {
		r := borrow[E](count * p.K)
		defer r.giveBack()
		straight := r.data
		transposePortable(straight, p.K, vectors.Data, vectors.Stride, p.K, count)
		vectors = Matrix[E]{Data: straight, Stride: p.K}
	}
	var sums [64]E
	batch := len(sums)
	if count > 1 { // the rows stay in the cache for the next vector
		batch = min(batch, max(4, level1/2/sizeOf[E]()/p.K&^3))
	}
	for r := 0; r < rows; r += batch {
		part := sums[:min(batch, rows-r)]
		for v := range count {
			dotsVec(part, vectors.from(v, 0), matrix.Data[r*matrix.Stride:], matrix.Stride, len(part), p.K)
			if byRows {
				deliver(p, part, v, r, 0, 1)
			} else {
				deliver(p, part, r, v, 1, 0)
			}
		}
	}
}

// gemmFlipped computes a product of few columns as its transpose, whose rows fill the vectors.
func gemmFlipped[E Float](p *Product[E]) {
	r := borrow[E](p.N * p.M)
	defer r.giveBack()
	c := r.data
	gemmBlocked(&Product[E]{M: p.N, N: p.M, K: p.K, A: p.B.transpose(), B: p.A.transpose(), C: c, StrideC: p.M})
	for j := range p.N {
		deliver(p, c[j*p.M:][:p.M], 0, j, 1, 0)
	}
}

// deliver finishes the elements of C from (i, j) on, in steps of (di, dj), whose sums over K are given.
func deliver[E Float](p *Product[E], sums []E, i, j, di, dj int) {
	c, step := p.C[i*p.StrideC+j:], di*p.StrideC+dj
	for n, sum := range sums {
		if p.Bias != nil {
			sum += p.Bias[j+n*dj]
		}
		if p.Accumulate {
			sum += c[n*step]
		}
		c[n*step] = sum
	}
}
