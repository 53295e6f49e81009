package kernel

import "math"

// An AdamStep holds the coefficients of one update:
//
//	g   = grad*GradScale + L2*w
//	m   = Beta1*m + (1-Beta1)*g
//	v   = Beta2*v + (1-Beta2)*g*g
//	dst = Shrink*w - Rate*m/(sqrt(v)*RootScale + Epsilon)
//
// Rate and RootScale include the bias corrections.
type AdamStep struct {
	GradScale, L2, Beta1, Beta2, Shrink, Rate, RootScale, Epsilon float64
}

// Adam updates the moments m and v, and writes the new weights to dst, which may be w. It runs on one thread.
func Adam[E Float](dst, w, grad, m, v []E, s *AdamStep) {
	for i := range dst {
		g := grad[i]*E(s.GradScale) + E(s.L2)*w[i]
		m[i] = E(s.Beta1)*m[i] + E(1-s.Beta1)*g
		v[i] = E(s.Beta2)*v[i] + E(1-s.Beta2)*g*g
		dst[i] = E(s.Shrink)*w[i] - E(s.Rate)*m[i]/(E(math.Sqrt(float64(v[i])))*E(s.RootScale)+E(s.Epsilon))
	}
}
