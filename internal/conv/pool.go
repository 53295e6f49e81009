package conv

import "github.com/gradtape/gradtape/internal/kernel"

// poolGrain is the fewest pixels that are worth a thread.
const poolGrain = 1 << 13

// MaxPool sets each result to the greatest pixel in its window, and places to where in its channel that pixel is: the first
// if there is a tie, or the first NaN. Every window has a pixel.
func MaxPool[E kernel.Float](w Window, image, result [2]int, results []E, places []int32, images []E) {
	area, size := image[0]*image[1], result[0]*result[1]
	halves := w.Kernel == [2]int{2, 2} && w.Stride == w.Kernel && w.Padding == [2]int{}
	kernel.Balanced(len(results)/size, 1+poolGrain/area, func(lo, hi int) {
		for c := lo; c < hi; c++ {
			// These reach to the end of this thread's share, so Halve has slack in the channels that are still to come.
			pixels, best, at := images[c*area:hi*area], results[c*size:hi*size], places[c*size:hi*size]
			if halves && kernel.AllFinite(pixels[:area]) {
				kernel.Halve(best, at, pixels, image[1], result[0])
			} else {
				maxPool(w, image, result, best, at, pixels)
			}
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

// Unpool is the transpose of [MaxPool]: it sets each channel of images to zeros, with its results added in at their places.
func Unpool[E kernel.Float](channels int, images, results []E, places []int32) {
	area, size := len(images)/channels, len(results)/channels
	kernel.Balanced(channels, 1+poolGrain/area, func(lo, hi int) {
		for c := lo; c < hi; c++ {
			channel, values := images[c*area:][:area], results[c*size:][:size]
			clear(channel)
			for i, at := range places[c*size:][:size] {
				channel[at] += values[i]
			}
		}
	})
}
