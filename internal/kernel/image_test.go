package kernel

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestHalve(t *testing.T) { eachSet(t, testHalve[float32], testHalve[float64]) }

func testHalve[E Float](t *testing.T) {
	const rows = 3
	r := rand.New(rand.NewPCG(1, 2))
	for width := 2; width <= 35; width++ {
		n := rows * (width / 2)
		image := make([]E, 2*rows*width+halveSlack)
		for i := range image {
			image[i] = E(r.IntN(4) - 2) // many ties
		}
		results, places := make([]E, n+halveSlack+guard), make([]int32, n+halveSlack+guard)
		Halve(results[:n+halveSlack], places[:n+halveSlack], image, width, rows)
		for i := range n {
			corner := i/(width/2)*2*width + i%(width/2)*2
			want := corner
			for _, at := range []int{corner + 1, corner + width, corner + width + 1} {
				if image[at] > image[want] {
					want = at
				}
			}
			if results[i] != image[want] || int(places[i]) != want {
				t.Fatalf("width %d, result %d: got %v at %d, want %v at %d", width, i, results[i], places[i], image[want], want)
			}
		}
		if !slices.Equal(results[n+halveSlack:], make([]E, guard)) || !slices.Equal(places[n+halveSlack:], make([]int32, guard)) {
			t.Fatalf("width %d: wrote past the slack", width)
		}
	}
}

func TestCopyRows(t *testing.T) {
	for n := range 40 {
		src, got, want := make([]float32, 3*(n+1)), make([]float32, 3*(n+2)), make([]float32, 3*(n+2))
		for i := range src {
			src[i] = float32(i + 1)
		}
		for row := range 3 {
			copy(want[row*(n+2):], src[row*(n+1):][:n])
		}
		if CopyRows(got, n+2, src, n+1, 3, n); !slices.Equal(got, want) {
			t.Fatalf("rows of %d: got %v, want %v", n, got, want)
		}
	}
}
