package conv

import (
	"github.com/gradtape/gradtape/internal/kernel"
)

// A worker holds one thread's buffers.
type worker[E kernel.Float] struct {
	*plan
	patches []E // [In * taps, columns], and a row to spare
	results []E // [Out, columns]
	padded  []E // one channel, sampled at the stride
	kernel.Loan
}

func newWorker[E kernel.Float](p *plan) worker[E] {
	columns := p.images * p.rows * p.pitch
	patches, results := (p.In*p.taps()+1)*columns, p.Out*columns
	all, loan := kernel.BorrowForRange[E](patches + results + (p.rows+p.halo[0]+1)*p.pitch)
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
		channels := images[((t.image+i)*w.Groups+t.group)*w.In*area:]
		if w.halo != [2]int{} {
			for c := range w.In {
				w.moveByPhase(channels[c*area:][:area], w.patches[c*w.taps()*columns+i*run:], t, d)
			}
			continue
		}
		for tap := range w.taps() {
			g := w.grid(t.row*w.Stride[0]+tap/w.Kernel[1]*w.Dilation[0], tap%w.Kernel[1]*w.Dilation[1], t.rows)
			for c := range w.In {
				w.sample(channels[c*area:][:area], w.patches[(c*w.taps()+tap)*columns+i*run:][:run], &g, d)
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
			g := w.grid(t.row*w.Stride[0]+firstY*w.Dilation[0], firstX*w.Dilation[1], t.rows+w.halo[0])
			if d == load {
				w.sample(channel, padded, &g, load)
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
				w.sample(channel, padded, &g, store)
			}
		}
	}
}

// A grid is the pixels of a padded channel that lie a stride apart, in rows that are a pitch long.
type grid struct {
	first, last int // the rows that are not padding
	lo, hi      int // and the columns
	pixel       int // of the channel, at (first, lo)
}

func (p *plan) grid(top, left, rows int) (g grid) {
	y, x := top-p.Padding[0], left-p.Padding[1]
	g.first, g.last = inside(y, p.Stride[0], p.Image[0], rows)
	if g.lo, g.hi = inside(x, p.Stride[1], p.Image[1], p.pitch); g.lo == g.hi || g.first == g.last {
		return grid{}
	}
	g.pixel = (y+g.first*p.Stride[0])*p.Image[1] + x + g.lo*p.Stride[1]
	return g
}

// sample fills cells from a grid of the channel. To store, it adds the cells into those pixels, and may spoil the cells.
func (w *worker[E]) sample(channel, cells []E, g *grid, d direction) {
	pixels, rows, n := channel[g.pixel:], g.last-g.first, g.hi-g.lo
	if w.keepsRows() && rows > 0 {
		w.sampleRun(pixels, cells, g, d)
		return
	}
	if d == load && rows*n < len(cells) {
		clear(cells)
	}
	cells, step, down := cells[g.first*w.pitch+g.lo:], w.Stride[1], w.Stride[0]*w.Image[1]
	if step == 1 && d == load {
		kernel.CopyRows(cells, w.pitch, pixels, down, rows, n)
		return
	}
	for row := range rows {
		switch cells, pixels := cells[row*w.pitch:][:n], pixels[row*down:]; {
		case step == 1 && n >= 32:
			kernel.Add(pixels[:n], pixels[:n], cells)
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

// sampleRun moves all the rows as one run, with zeros in place of the pixels that wrap around from one row to the next.
func (w *worker[E]) sampleRun(pixels, cells []E, g *grid, d direction) {
	start, end := g.first*w.pitch+g.lo, (g.last-1)*w.pitch+g.hi
	run := cells[start:end]
	if d == load {
		clear(cells[:start])
		copy(run, pixels)
		clear(cells[end:])
	}
	for column, pitch := g.hi-g.lo, w.pitch; column < pitch; column++ {
		for i := column; i < len(run); i += pitch {
			run[i] = 0
		}
	}
	if d == store {
		kernel.Add(pixels[:len(run)], pixels[:len(run)], run)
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

// matrix returns where a product finds a tile's results: in their tensor, or else in the worker's buffer.
func (w *worker[E]) matrix(results []E, t tile) kernel.Matrix[E] {
	if !w.direct() {
		return kernel.Matrix[E]{Data: w.results, Stride: w.columns(t)}
	}
	area := w.Result[0] * w.Result[1]
	return kernel.Matrix[E]{Data: results[(t.image*w.Groups+t.group)*w.Out*area+t.row*w.pitch:], Stride: area}
}

// moveResults copies a tile between the results and the worker's buffer, whose extra columns load as zeros.
func (w *worker[E]) moveResults(results []E, t tile, d direction) {
	if w.direct() {
		return
	}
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
