package kernel

// A Matrix is a row-major operand of a product.
type Matrix[E any] struct {
	Data       []E
	Stride     int  // the distance between stored rows
	Transposed bool // Data holds the operand's transpose
}

// At returns an element of the operand.
func (m Matrix[E]) At(i, j int) E {
	if m.Transposed {
		i, j = j, i
	}
	return m.Data[i*m.Stride+j]
}

// A Product describes C = A × B + Bias, with A of M × K and B of K × N. Any size may be 0.
type Product[E any] struct {
	M, N, K    int
	A, B       Matrix[E]
	C          []E
	StrideC    int
	Bias       []E  // nil, or N values to add to each row
	Accumulate bool // add to C instead of overwriting it
	Serial     bool // stay on this thread, because the caller has shared the work out
}

// Gemm computes a product.
func Gemm[E Float](p Product[E]) { GemmPortable(p) }

// GemmPortable computes a product with plain loops. It serves the dtypes that have no kernel.
func GemmPortable[E Float | complex64 | complex128 | uint8 | int32 | int64](p Product[E]) {
	for i := range p.M {
		for j := range p.N {
			var sum E
			for k := range p.K {
				sum += p.A.At(i, k) * p.B.At(k, j)
			}
			if p.Bias != nil {
				sum += p.Bias[j]
			}
			if p.Accumulate {
				sum += p.C[i*p.StrideC+j]
			}
			p.C[i*p.StrideC+j] = sum
		}
	}
}
