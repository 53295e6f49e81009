package kernel

// Fill sets every element of dst to v.
func Fill[E any](dst []E, v E) {
	if len(dst) == 0 {
		return
	}
	dst[0] = v
	for done := 1; done < len(dst); {
		done += copy(dst[done:], dst[:min(done, 2048)]) // the source stays in the first-level cache
	}
}

// Transpose writes the transpose of a rows × cols matrix to dst. The strides are the distances between rows.
func Transpose[E any](dst []E, dstStride int, src []E, srcStride, rows, cols int) {
	for i := range rows {
		for j, v := range src[i*srcStride:][:cols] {
			dst[j*dstStride+i] = v
		}
	}
}
