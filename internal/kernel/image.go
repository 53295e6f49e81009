package kernel

import "unsafe"

// halveSlack is how many elements past their ends let [Halve] use whole vectors.
const halveSlack = 32

// Halve sets each result to the greatest pixel in a 2 × 2 window of an image that has no NaN, and its place to the position
// of the first such pixel. There are rows × width/2 results. It may spoil any results and places after those.
func Halve[E Float](results []E, places []int32, image []E, width, rows int) {
	n := width / 2
	if min(len(results), len(places)) >= rows*n+halveSlack && len(image) >= 2*rows*width+halveSlack &&
		halveVec(results, places, image, width, rows) {
		return
	}
	for row := range rows {
		start := 2 * row * width
		upper, lower, best, at := image[start:][:width], image[start+width:][:width], results[row*n:][:n], places[row*n:][:n]
		for i := range best {
			a, b, c, d := upper[2*i], upper[2*i+1], lower[2*i], lower[2*i+1]
			first, second := 0, width // chosen without branches, which would be mispredicted
			if b > a {
				first = 1
			}
			if d > c {
				second = width + 1
			}
			if max(c, d) > max(a, b) {
				first = second
			}
			best[i], at[i] = image[start+2*i+first], int32(start+2*i+first)
		}
	}
}

// CopyRows copies rows of n elements. The strides are the distances between rows.
func CopyRows[E Float](dst []E, dstStride int, src []E, srcStride, rows, n int) {
	if rows == 0 || n == 0 {
		return
	}
	type chunk = [16]byte
	bytes := n * sizeOf[E]()
	if bytes < len(chunk{}) || bytes > 8*len(chunk{}) {
		for row := range rows {
			copy(dst[row*dstStride:][:n], src[row*srcStride:][:n])
		}
		return
	}
	// For an image's short rows, a call of copy costs more than the copying. The last chunk overlaps the one before.
	_, _ = dst[(rows-1)*dstStride+n-1], src[(rows-1)*srcStride+n-1]
	last := bytes - len(chunk{})
	for row := range rows {
		to, from := unsafe.Pointer(&dst[row*dstStride]), unsafe.Pointer(&src[row*srcStride])
		for at := 0; at < last; at += len(chunk{}) {
			*(*chunk)(unsafe.Add(to, at)) = *(*chunk)(unsafe.Add(from, at))
		}
		*(*chunk)(unsafe.Add(to, last)) = *(*chunk)(unsafe.Add(from, last))
	}
}
