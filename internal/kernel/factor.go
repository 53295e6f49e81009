package kernel

// A factor is the right operand of many products, packed once for them all.
type factor[E Float] struct {
	Matrix[E]
	k, n   int
	panels *room[E] // nil if packing would not pay
	panel  int      // the distance between them
}

// newFactor prepares b, of k × n, for so many products of so many rows.
func newFactor[E Float](b Matrix[E], k, n, products, rows int) factor[E] {
	f, width := factor[E]{Matrix: b, k: k, n: n}, panelWidth[E]()
	if tileBytes[active] == 0 || products < 2 || rows <= thin || k == 0 {
		return f
	}
	f.panel = k*width + lineBytes/sizeOf[E]()
	f.panels = borrow[E](ceilDiv(n, width) * f.panel)
	packPanels(f.panels.data, f.panel, b.Data, &b, k, n)
	return f
}

func (f *factor[E]) release() {
	if f.panels != nil {
		f.panels.giveBack()
	}
}

// multiply adds to c, or stores there, the product of a's rows and the factor. The rows of both lie end to end.
func (f *factor[E]) multiply(c, a []E, rows int, accumulate bool) {
	if f.panels == nil {
		Gemm(Product[E]{M: rows, N: f.n, K: f.k, A: Matrix[E]{Data: a, Stride: f.k}, B: f.Matrix, C: c, StrideC: f.n, Accumulate: accumulate})
		return
	}
	add, width := 0, panelWidth[E]()
	if accumulate {
		add = 1
	}
	_, _ = a[rows*f.k-1], c[rows*f.n-1] // assembly checks no bounds
	// Each panel is fetched once, and stays in the cache for all the rows.
	for j := 0; j < f.n; j += width {
		blockVec(rows, min(width, f.n-j), f.k, a, f.k, 1, f.panels.data[j/width*f.panel:], width, f.panel, c[j:], f.n, nil, add)
	}
}
