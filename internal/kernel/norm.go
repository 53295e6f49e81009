package kernel

import "math"

// A Norm scales each row of X to a mean square of 1, and then by Weight. The rows are as long as Weight.
type Norm[E Float] struct {
	X, Weight []E
	Centre    bool // take away each row's mean first
	Epsilon   float64
}

// normBlock is how many rows add to one partial sum of the weight's gradient. It is fixed, so that the result does not
// depend on how the work is shared out.
const normBlock = 32

// standardize sets dst to a row of X before the weight is applied, and returns the scale that it took.
func (p *Norm[E]) standardize(dst, row []E) (scale E) {
	n := E(len(row))
	if p.Centre {
		affine(dst, row, -Sum(row)/n, 1)
		row = dst
	}
	scale = E(1 / math.Sqrt(float64(Dot(row, row)/n)+p.Epsilon))
	affine(dst, row, 0, scale)
	return scale
}

// Forward sets y to the result plus bias, which may be nil.
func (p Norm[E]) Forward(y, bias []E) {
	n := len(p.Weight)
	eachRowBlock(len(y), n, func(lo, hi int) {
		for at := lo; at < hi; at += n {
			row := y[at:][:n]
			p.standardize(row, p.X[at:][:n])
			if Mul(row, row, p.Weight); bias != nil {
				Add(row, row, bias)
			}
		}
	})
}

// Backward sets the gradients of X, Weight and the bias, given g, that of the result.
func (p Norm[E]) Backward(dx, dWeight, dBias, g []E) {
	n := len(p.Weight)
	if len(g) == 0 {
		clear(dWeight)
		clear(dBias)
		return
	}
	rows := len(g) / n
	blocks := (rows + normBlock - 1) / normBlock
	room := borrow[E](blocks * 3 * n)
	defer room.giveBack()
	Parallel(blocks, 1+softmaxBlock/(normBlock*n), func(lo, hi int) {
		for block := lo; block < hi; block++ {
			own := room.data[block*3*n:][:3*n]
			clear(own[:2*n])
			for i := block * normBlock; i < min((block+1)*normBlock, rows); i++ {
				p.backwardRow(dx[i*n:][:n], own[:n], own[n:2*n], g[i*n:][:n], p.X[i*n:][:n], own[2*n:])
			}
		}
	})
	SumRows(dWeight, room.data, blocks, 3*n)
	SumRows(dBias, room.data[n:], blocks, 3*n)
}

// backwardRow sets dx, and adds to dWeight and dBias. unit is room for a row.
func (p *Norm[E]) backwardRow(dx, dWeight, dBias, g, x, unit []E) {
	n := E(len(x))
	scale := p.standardize(unit, x)
	MulOrZero(dx, g, unit)
	Add(dWeight, dWeight, dx)
	Add(dBias, dBias, g)
	along := Dot(dx, p.Weight) / n
	MulOrZero(dx, g, p.Weight)
	var mean E
	if p.Centre {
		mean = Sum(dx) / n
	}
	for i, u := range unit {
		dx[i] = mulOrZero(dx[i]-mean-mulOrZero(u, along), scale)
	}
}
