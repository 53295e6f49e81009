package conv

import "github.com/gradtape/gradtape/internal/kernel"

// poolGrain is the fewest pixels that are worth a thread.
const poolGrain = 1 << 13

// MaxPool sets each result to the greatest pixel in its window, and places to where in its channel that pixel is: the first
// if there is a tie, or the first NaN. Every window has a pixel.
func MaxPool[E kernel.Float](w Window, image, result [2]int, results []E, places []int32, images []E) {
	area, size := image[0]*image[1], result[0]*result[1]
	kernel.Parallel(len(results)/size, 1+poolGrain/area, func(lo, hi int) {
		for c := lo; c < hi; c++ {
			channel, best, at := images[c*area:][:area], results[c*size:][:size], places[c*size:][:size]
			if w.Kernel == [2]int{2, 2} && w.Stride == w.Kernel && w.Padding == [2]int{} {
				if halve(best, at, channel, image[1]); kernel.AllFinite(best) {
					continue
				}
			}
			maxPool(w, image, result, best, at, channel)
		}
	})
}

func maxPool[E kernel.Float](w Window, image, result [2]int, results []E, places []int32, channel []E) {
	for row := range result[0] {
		top := row*w.Stride[0] - w.Padding[0]
		top, bottom := max(top, 0), min(top+w.Kernel[0], image[0])
		for col := range result[1] {
			left := col*w.Stride[1] - w.Padding[1]
			left, right := max(left, 0), min(left+w.Kernel[1], image[1])
			at := top*image[1] + left
			best := channel[at]
			for y := top; y < bottom; y++ {
				for i := y*image[1] + left; i < y*image[1]+right; i++ {
					v := channel[i]
					if v > best {
						at = i
					}
					if v != v && best == best {
						at = i
					}
					best = max(best, v)
				}
			}
			results[row*result[1]+col], places[row*result[1]+col] = best, int32(at)
		}
	}
}

// halve is maxPool for 2 × 2 windows side by side, without branches. Where a result is NaN, its place is arbitrary.
func halve[E kernel.Float](results []E, places []int32, channel []E, width int) {
	for start, n := 0, width/2; len(results) > 0; start, results, places = start+2*width, results[n:], places[n:] {
		upper, lower, best, at := channel[start:][:width], channel[start+width:][:width], results[:n], places[:n]
		for i := range best {
			a, b, c, d := upper[2*i], upper[2*i+1], lower[2*i], lower[2*i+1]
			high, low := max(a, b), max(c, d)
			first, second := 0, width
			if b > a {
				first = 1
			}
			if d > c {
				second = width + 1
			}
			if low > high {
				first = second
			}
			best[i], at[i] = max(high, low), int32(start+2*i+first)
		}
	}
}

// Unpool is the transpose of [MaxPool]: it sets each channel of images to zeros, with its results added in at their places.
func Unpool[E kernel.Float](channels int, images, results []E, places []int32) {
	area, size := len(images)/channels, len(results)/channels
	kernel.Parallel(channels, 1+poolGrain/area, func(lo, hi int) {
		for c := lo; c < hi; c++ {
			channel, values := images[c*area:][:area], results[c*size:][:size]
			clear(channel)
			for i, at := range places[c*size:][:size] {
				channel[at] += values[i]
			}
		}
	})
}
