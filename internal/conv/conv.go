package conv

import (
	"slices"

	"github.com/gradtape/gradtape/internal/kernel"
)

// Forward sets results to the convolution of images with weight, plus a bias for each channel, which may be nil.
func Forward[E kernel.Float](g Geometry, results, images, weight, bias []E) {
	if len(results) == 0 {
		return
	}
	p, depth := newPlan(g, false), g.In*g.taps()
	if bias != nil { // it becomes one more weight, of a row of ones, and so costs no pass over the results
		extended, loan := kernel.Borrow[E](len(weight) + len(bias))
		defer loan.GiveBack()
		for c, b := range bias {
			extended[c*(depth+1)+copy(extended[c*(depth+1):], weight[c*depth:][:depth])] = b
		}
		weight, depth = extended, depth+1
	}
	kernel.Balanced(p.tasks(), p.grain(), func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		p.eachTile(lo, hi, func(t tile) {
			n, c := p.columns(t), w.matrix(results, t)
			w.movePatches(images, t, load)
			kernel.Fill(w.patches[p.In*p.taps()*n:depth*n], 1)
			kernel.Gemm(kernel.Product[E]{
				M: p.Out, N: n, K: depth, A: kernel.Matrix[E]{Data: weight[t.group*p.Out*depth:], Stride: depth},
				B: kernel.Matrix[E]{Data: w.patches, Stride: n}, C: c.Data, StrideC: c.Stride, Serial: p.tasks() > 1,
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
	kernel.Balanced(p.tasks(), p.grain(), func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		p.eachTile(lo, hi, func(t tile) {
			for i := 0; t.row == 0 && i < t.images; i++ {
				start(((t.image+i)*p.Groups+t.group)*p.In, p.In)
			}
			n, depth := p.columns(t), p.In*p.taps()
			a := kernel.Matrix[E]{Data: weight[t.group*p.Out*depth:], Stride: depth, Transposed: true}
			w.moveResults(results, t, load)
			kernel.Gemm(kernel.Product[E]{
				M: depth, N: n, K: p.Out, A: a, B: w.matrix(results, t),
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
	shares, depth := max(min(kernel.Threads(), p.tasks()/p.grain()), 1), p.In*p.taps()
	sums, loan := kernel.Borrow[E](shares * len(weight))
	defer loan.GiveBack()
	// A product must transpose its right operand, which is cheaper if that is the results. The sums are then transposed.
	flipped := 8 <= p.Out && p.Out <= 2*depth
	kernel.Parallel(shares, 1, func(lo, hi int) {
		w := newWorker[E](p)
		defer w.GiveBack()
		for share := lo; share < hi; share++ {
			sum := sums[share*len(weight):][:len(weight)]
			clear(sum)
			p.eachTile(share*p.tasks()/shares, (share+1)*p.tasks()/shares, func(t tile) {
				w.movePatches(images, t, load)
				w.moveResults(results, t, load)
				product := kernel.Product[E]{
					M: p.Out, N: depth, K: p.columns(t), A: w.matrix(results, t), B: kernel.Matrix[E]{Data: w.patches, Stride: p.columns(t)},
					C: sum[t.group*p.Out*depth:], Accumulate: true, Serial: shares > 1,
				}
				if flipped {
					product.M, product.N, product.A, product.B = product.N, product.M, product.B, product.A
				}
				product.B.Transposed, product.StrideC = true, product.N
				kernel.Gemm(product)
			})
		}
	})
	total := sums[:len(weight)]
	for sum := range slices.Chunk(sums[len(weight):], len(weight)) {
		kernel.Add(total, total, sum)
	}
	if !flipped {
		copy(weight, total)
		return
	}
	for at := 0; at < len(weight); at += p.Out * depth {
		kernel.Transpose(weight[at:], depth, total[at:], p.Out, depth, p.Out)
	}
}
