package kernel

import "math"

// The kernels of this file work on matrices whose rows of n elements lie end to end, and share the rows out.

// softmaxBlock is how many elements go through one call of Exp: few enough to stay in the first-level cache.
const softmaxBlock = 2048

// eachRowBlock calls f on runs of whole rows of n elements that together cover size elements.
func eachRowBlock(size, n int, f func(lo, hi int)) {
	if size == 0 {
		return
	}
	rows := max(softmaxBlock/n, 1)
	Parallel(size/n, 2*rows, func(lo, hi int) {
		for ; lo < hi; lo += rows {
			f(lo*n, min(lo+rows, hi)*n)
		}
	})
}

// shiftRows takes from each row its greatest element, so that no exponential overflows. A row of -Inf stays as it is.
func shiftRows[E Float](dst, x []E, n int) {
	for at := 0; at < len(x); at += n {
		row := x[at:][:n]
		affine(dst[at:][:n], row, -finiteShift(Max(row)), 1)
	}
}

func finiteShift[E Float](greatest E) E {
	if math.IsInf(float64(greatest), -1) {
		return 0
	}
	return greatest
}

// affine sets dst to (x + shift) * scale.
func affine[E Float](dst, x []E, shift, scale E) {
	if affineVec(dst, x, len(x), shift, scale) {
		return
	}
	for i, v := range x {
		dst[i] = (v + shift) * scale
	}
}

// overOrZero returns a / total, or 0 if total is that of a row of -Inf.
func overOrZero[E Float](a, total E) E {
	if total == 0 {
		return 0
	}
	return a / total
}

// Softmax sets each row of dst to the softmax of x's, or to zeros if that is all -Inf.
func Softmax[E Float](dst, x []E, n int) {
	eachRowBlock(len(x), n, func(lo, hi int) {
		block := dst[lo:hi]
		shiftRows(block, x[lo:hi], n)
		Exp(block, block)
		for ; len(block) > 0; block = block[n:] {
			affine(block[:n], block[:n], 0, overOrZero(1, Sum(block[:n])))
		}
	})
}

// LogSoftmax sets dst to the logarithm of [Softmax]. dst is not x.
func LogSoftmax[E Float](dst, x []E, n int) {
	eachRowBlock(len(x), n, func(lo, hi int) {
		shiftRows(dst[lo:hi], x[lo:hi], n)
		Exp(dst[lo:hi], dst[lo:hi])
		for at := lo; at < hi; at += n {
			row := dst[at:][:n]
			total := Sum(row)
			shiftRows(row, x[at:][:n], n)
			affine(row, row, -logOrZero(total), 1)
		}
	})
}

func logOrZero[E Float](total E) E { return finiteShift(E(math.Log(float64(total)))) }

// SoftmaxGrad sets each row of dst to y * (g - Σ g*y), with the products of [MulOrZero].
func SoftmaxGrad[E Float](dst, g, y []E, n int) {
	eachRowBlock(len(y), n, func(lo, hi int) {
		MulOrZero(dst[lo:hi], g[lo:hi], y[lo:hi])
		for at := lo; at < hi; at += n {
			row := dst[at:][:n]
			affine(row, g[at:][:n], -Sum(row), 1)
		}
		MulOrZero(dst[lo:hi], dst[lo:hi], y[lo:hi])
	})
}

// CrossEntropy sets dst to the negated [LogSoftmax] of each row of logits at its label, or to 0 if the label is negative.
func CrossEntropy[E Float](dst, logits []E, labels []int64, n int) {
	if n == 0 {
		clear(dst)
	}
	eachRowBlock(len(logits), n, func(lo, hi int) {
		room := borrow[E](hi - lo)
		defer room.giveBack()
		block, losses, labels := room.data, dst[lo/n:hi/n], labels[lo/n:hi/n]
		shiftRows(block, logits[lo:hi], n)
		for i, label := range labels {
			losses[i] = block[i*n+int(max(label, 0))]
		}
		Exp(block, block)
		for i, label := range labels {
			if losses[i] = logOrZero(Sum(block[i*n:][:n])) - losses[i]; label < 0 {
				losses[i] = 0
			}
		}
	})
}

// CrossEntropyGrad sets dst to the gradient of [CrossEntropy]'s logits, given that of its result.
func CrossEntropyGrad[E Float](dst, g, logits []E, labels []int64, n int) {
	eachRowBlock(len(logits), n, func(lo, hi int) {
		shiftRows(dst[lo:hi], logits[lo:hi], n)
		Exp(dst[lo:hi], dst[lo:hi])
		for i := lo / n; i < hi/n; i++ {
			row, label := dst[i*n:][:n], labels[i]
			total := Sum(row)
			if label < 0 || total == 0 {
				clear(row)
				continue
			}
			row[label] -= total
			scale := g[i] / total
			if g[i] != 0 && scale-scale == 0 {
				affine(row, row, 0, scale)
			} else { // a zero may meet something that is not finite
				MulOrZero(row, row, g[i:i+1])
			}
		}
	})
}
