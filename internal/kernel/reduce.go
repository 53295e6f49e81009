package kernel

// Sum returns the sum of x, with an error that does not grow in proportion to its length.
func Sum[E Float](x []E) E {
	if len(x) > 256 {
		return Sum(x[:len(x)/2]) + Sum(x[len(x)/2:])
	}
	var sum float64
	for _, v := range x {
		sum += float64(v)
	}
	return E(sum)
}

// SumRows sets dst to the sum of the first len(dst) columns of a matrix whose rows lie stride apart, as accurately
// as Sum.
func SumRows[E Float](dst, x []E, rows, stride int) {
	for j := range dst {
		var sum float64
		for i := range rows {
			sum += float64(x[i*stride+j])
		}
		dst[j] = E(sum)
	}
}

// Max returns the greatest element of x, which is not empty, or NaN if there is one.
func Max[E Float](x []E) E {
	m := x[0]
	for _, v := range x {
		m = max(m, v)
	}
	return m
}

// Dot returns the inner product of a and b.
func Dot[E Float](a, b []E) E {
	var sum float64
	for i, v := range a {
		sum += float64(v) * float64(b[i])
	}
	return E(sum)
}
