package conv

import (
	"slices"

	"github.com/gradtape/gradtape/internal/kernel"
)

// weights returns one group's weights as a matrix of [Out, In * taps].
func weights[E kernel.Float](p *plan, weight []E, group int) kernel.Matrix[E] {
	depth := p.In * p.taps()
	return kernel.Matrix[E]{Data: weight[group*p.Out*depth:], Stride: depth}
}

// Forward sets results to the convolution of images with weight, plus a bias for each channel, which may be nil.
func Forward[E kernel.Float](g Geometry, results, images, weight, bias []E) {
	if len(results) == 0 {
		return
	}
	p := newPlan(g, false)
	kernel.Parallel(p.tasks(), p.grain(), func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		p.eachTile(lo, hi, func(t tile) {
			n := p.columns(t)
			w.movePatches(images, t, load)
			for c := 0; bias != nil && c < p.Out; c++ {
				kernel.Fill(w.results[c*n:][:n], bias[t.group*p.Out+c])
			}
			kernel.Gemm(kernel.Product[E]{
				M: p.Out, N: n, K: p.In * p.taps(), A: weights(p, weight, t.group), B: kernel.Matrix[E]{Data: w.patches, Stride: n},
				C: w.results, StrideC: n, Accumulate: bias != nil, Serial: p.tasks() > 1,
			})
			w.moveResults(results, t, store)
		})
	})
}

// Transposed sets images to the transpose of [Forward] applied to results, plus a bias for each channel, which may be nil.
func Transposed[E kernel.Float](g Geometry, images, results, weight, bias []E) {
	area := g.Image[0] * g.Image[1]
	start := func(channel, channels int) {
		for c := channel; c < channel+channels; c++ {
			if bias == nil {
				clear(images[c*area:][:area])
			} else {
				kernel.Fill(images[c*area:][:area], bias[c%len(bias)])
			}
		}
	}
	if len(images) == 0 || len(results) == 0 {
		start(0, g.Batch*g.Groups*g.In)
		return
	}
	p := newPlan(g, !kernel.AllFinite(weight)) // the extra columns hold zeros, which an infinity would turn into NaN
	kernel.Parallel(p.tasks(), p.grain(), func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		p.eachTile(lo, hi, func(t tile) {
			for i := 0; t.row == 0 && i < t.images; i++ {
				start(((t.image+i)*p.Groups+t.group)*p.In, p.In)
			}
			n, a := p.columns(t), weights(p, weight, t.group)
			a.Transposed = true
			w.moveResults(results, t, load)
			kernel.Gemm(kernel.Product[E]{
				M: p.In * p.taps(), N: n, K: p.Out, A: a, B: kernel.Matrix[E]{Data: w.results, Stride: n},
				C: w.patches, StrideC: n, Serial: p.tasks() > 1,
			})
			w.movePatches(images, t, store)
		})
	})
}

// WeightGradient sets weight to its gradient, given the images and the gradient of the results.
func WeightGradient[E kernel.Float](g Geometry, weight, images, results []E) {
	if len(weight) == 0 || len(results) == 0 {
		clear(weight)
		return
	}
	if weightGradient(newPlan(g, false), weight, images, results); !kernel.AllFinite(weight) { // as in Transposed
		weightGradient(newPlan(g, true), weight, images, results)
	}
}

func weightGradient[E kernel.Float](p *plan, weight, images, results []E) {
	// Each share has a sum of its own, and they are added in order, so that the bits do not depend on timing.
	shares := max(min(kernel.Threads(), p.tasks()/p.grain()), 1)
	sums, loan := kernel.Borrow[E]((shares - 1) * len(weight))
	defer loan.GiveBack()
	kernel.Parallel(shares, 1, func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		for share := lo; share < hi; share++ {
			sum := weight
			if share > 0 {
				sum = sums[(share-1)*len(weight):][:len(weight)]
			}
			clear(sum)
			p.eachTile(share*p.tasks()/shares, (share+1)*p.tasks()/shares, func(t tile) {
				n, c := p.columns(t), weights(p, sum, t.group)
				w.movePatches(images, t, load)
				w.moveResults(results, t, load)
				kernel.Gemm(kernel.Product[E]{
					M: p.Out, N: c.Stride, K: n, A: kernel.Matrix[E]{Data: w.results, Stride: n},
					B: kernel.Matrix[E]{Data: w.patches, Stride: n, Transposed: true},
					C: c.Data, StrideC: c.Stride, Accumulate: true, Serial: shares > 1,
				})
			})
		}
	})
	for sum := range slices.Chunk(sums, len(weight)) {
		kernel.Add(weight, weight, sum)
	}
}
