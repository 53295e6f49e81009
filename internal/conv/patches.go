package conv

import (
	"github.com/gradtape/gradtape/internal/kernel"
)

// A worker holds one thread's buffers.
type worker[E kernel.Float] struct {
	*plan
	patches []E // [In * taps, columns]
	results []E // [Out, columns]
	padded  []E // one channel, sampled at the stride
	kernel.Loan
}

func newWorker[E kernel.Float](p *plan) worker[E] {
	columns := p.images * p.rows * p.pitch
	patches, results := p.In*p.taps()*columns, p.Out*columns
	all, loan := kernel.Borrow[E](patches + results + (p.rows+p.halo[0]+1)*p.pitch)
	clear(all[patches+results:])
	return worker[E]{p, all[:patches], all[patches:][:results], all[patches+results:], loan}
}

func (p *plan) columns(t tile) int { return t.images * t.rows * p.pitch }

// A direction says which way elements move between a tensor and a worker's buffer.
type direction bool

const (
	load  direction = false
	store direction = true
)

// movePatches lays a tile's patches out from the images, or adds them back into the images.
func (w *worker[E]) movePatches(images []E, t tile, d direction) {
	area, run, columns := w.Image[0]*w.Image[1], t.rows*w.pitch, w.columns(t)
	for i := range t.images {
		for c := range w.In {
			channel := images[(((t.image+i)*w.Groups+t.group)*w.In+c)*area:][:area]
			patches := w.patches[c*w.taps()*columns+i*run:]
			if w.halo != [2]int{} {
				w.moveByPhase(channel, patches, t, d)
				continue
			}
			for tap := range w.taps() {
				y, x := tap/w.Kernel[1]*w.Dilation[0], tap%w.Kernel[1]*w.Dilation[1]
				w.sample(channel, patches[tap*columns:][:run], t.row*w.Stride[0]+y, x, d)
			}
		}
	}
}

// moveByPhase moves one channel's patches through the padded copy. The taps that lie a whole number of strides apart share
// one such copy; with a stride of 1, that is all of them.
func (w *worker[E]) moveByPhase(channel, patches []E, t tile, d direction) {
	run, columns, padded := t.rows*w.pitch, w.columns(t), w.padded[:(t.rows+w.halo[0])*w.pitch]
	for firstY := range min(w.period[0], w.Kernel[0]) {
		for firstX := range min(w.period[1], w.Kernel[1]) {
			top, left := t.row*w.Stride[0]+firstY*w.Dilation[0], firstX*w.Dilation[1]
			if d == load {
				w.sample(channel, padded, top, left, load)
			} else {
				clear(w.padded)
			}
			for y, row := firstY, 0; y < w.Kernel[0]; y, row = y+w.period[0], row+w.hop[0] {
				for x, col := firstX, 0; x < w.Kernel[1]; x, col = x+w.period[1], col+w.hop[1] {
					patch, source := patches[(y*w.Kernel[1]+x)*columns:][:run], w.padded[row*w.pitch+col:][:run]
					if d == load {
						copy(patch, source)
					} else {
						kernel.Add(source, source, patch)
					}
				}
			}
			if d == store {
				w.sample(channel, padded, top, left, store)
			}
		}
	}
}

// sample fills grid, whose rows are a pitch long, with the pixels of the padded channel that lie a stride apart from (top,
// left). To store, it adds grid into those pixels.
func (w *worker[E]) sample(channel, grid []E, top, left int, d direction) {
	y, x, step := top-w.Padding[0], left-w.Padding[1], w.Stride[1]
	lo, hi := inside(x, step, w.Image[1], w.pitch)
	first, last := inside(y, w.Stride[0], w.Image[0], len(grid)/w.pitch)
	if d == load && (hi-lo)*(last-first) < len(grid) {
		clear(grid)
	}
	if lo == hi || first == last {
		return
	}
	if step == 1 && d == load {
		kernel.CopyRows(grid[first*w.pitch+lo:], w.pitch, channel[(y+first*w.Stride[0])*w.Image[1]+x+lo:], w.Stride[0]*w.Image[1], last-first, hi-lo)
		return
	}
	for row := first; row < last; row++ {
		cells, pixels := grid[row*w.pitch:][lo:hi], channel[(y+row*w.Stride[0])*w.Image[1]+x+lo*step:]
		switch {
		case step == 1 && len(cells) >= 32:
			kernel.Add(pixels[:len(cells)], pixels[:len(cells)], cells)
		case d == load:
			for i := range cells {
				cells[i] = pixels[i*step]
			}
		default:
			for i, v := range cells {
				pixels[i*step] += v
			}
		}
	}
}

// inside returns the range of i below count for which start + i*step is from 0 to size-1.
func inside(start, step, size, count int) (lo, hi int) {
	if step == 1 {
		lo, hi = -start, size-start
	} else {
		lo, hi = ceilDiv(-start, step), ceilDiv(size-start, step)
	}
	lo = min(max(lo, 0), count)
	return lo, min(max(hi, lo), count)
}

// moveResults copies a tile between the results and the worker's buffer, whose extra columns load as zeros.
func (w *worker[E]) moveResults(results []E, t tile, d direction) {
	width, buffer := w.Result[1], w.results[:w.Out*w.columns(t)]
	if d == load && w.pitch > width {
		clear(buffer)
	}
	rows, run := t.rows, width
	if w.pitch == width {
		rows, run = 1, t.rows*width
	}
	for c := range w.Out {
		for i := range t.images {
			channel := results[((((t.image+i)*w.Groups+t.group)*w.Out+c)*w.Result[0]+t.row)*width:]
			if d == load {
				kernel.CopyRows(buffer, w.pitch, channel, width, rows, run)
			} else {
				kernel.CopyRows(channel, width, buffer, w.pitch, rows, run)
			}
			buffer = buffer[t.rows*w.pitch:]
		}
	}
}
