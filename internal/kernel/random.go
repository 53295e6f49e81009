package kernel

import (
	"math"
	"math/bits"
)

// A Key names an endless stream of random numbers. Any position can be read directly, so the result of a random op
// does not depend on how its work is shared out.
type Key [2]uint64

// Bits returns the 64 random bits at position i: two rounds of SplitMix64's mixer, each keyed.
func (k Key) Bits(i uint64) uint64 { return mix(mix(k[0]+i*0x9E3779B97F4A7C15) ^ k[1]) }

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// Uniform returns the number in [0, 1) at position i.
func (k Key) Uniform(i uint64) float64 { return float64(int64(k.Bits(i)>>11)) / (1 << 53) }

// Normal returns the standard normal number at position i, by the Box-Muller transform.
func (k Key) Normal(i uint64) float64 {
	return math.Sqrt(-2*math.Log(1-k.Uniform(2*i))) * math.Cos(2*math.Pi*k.Uniform(2*i+1))
}

// TruncatedNormal returns the number at position i from the standard normal distribution cut off at ±2, by inverting
// its distribution function.
func (k Key) TruncatedNormal(i uint64) float64 {
	const mass = 0.9544997361036416 // erf(√2)
	return max(math.Sqrt2*math.Erfinv(mass*(2*k.Uniform(i)-1)), -2)
}

// Index returns the integer in [0, n) at position i. Its bias is under n/2⁶⁴.
func (k Key) Index(i uint64, n int) int {
	index, _ := bits.Mul64(k.Bits(i), uint64(n))
	return int(index)
}

// DropoutGroup is the number of elements that share one position of a key's stream.
const DropoutGroup = 4

// Dropout sets each element of dst to 0 with probability rate, which is below 1, and to x / (1-rate) otherwise. The
// slices start at the given group of the whole tensor.
//
// Sixteen random bits settle all but one element in 65,536, which draws more, so the rate is not rounded.
func Dropout[E Float](dst, x []E, k Key, group uint64, rate float64) {
	scale := E(1 / (1 - rate))
	whole, fraction := math.Modf(rate * (1 << 16))
	threshold := uint16(whole)
	var word uint64
	dst = dst[:len(x)]
	for i, v := range x {
		if i%DropoutGroup == 0 {
			word = k.Bits(group)
			group++
		}
		draw := uint16(word)
		word >>= 16
		choices, kept := [2]E{0, v * scale}, (uint32(threshold)-uint32(draw))>>31 // a branch would be mispredicted
		if draw == threshold && k.Uniform(^(group*DropoutGroup+uint64(i%DropoutGroup))) >= fraction {
			kept = 1
		}
		dst[i] = choices[kept&1]
	}
}
