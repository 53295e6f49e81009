package main

import (
	"math"
	"testing"

	"github.com/gradtape/gradtape/tensor"
)

// If the estimates and their standard errors are both right, the misses, counted in standard errors, have a root mean
// square of 1 over many experiments.
func TestStandardErrorsAreCalibrated(t *testing.T) {
	experiments := 100
	if testing.Short() {
		experiments = 10
	}
	g, squares := tensor.NewGenerator(1), make([]float64, len(truth))
	for range experiments {
		estimates, errs, err := fit(measure(g))
		if err != nil {
			t.Fatal(err)
		}
		for i := range truth {
			if errs[i] > 0.05 {
				t.Fatalf("%s has the standard error %v", names[i], errs[i])
			}
			squares[i] += math.Pow((estimates[i]-truth[i])/errs[i], 2)
		}
	}
	for i, sum := range squares {
		if rms := math.Sqrt(sum / float64(experiments)); !(math.Abs(rms-1) < 3/math.Sqrt(2*float64(experiments))) {
			t.Errorf("%s misses by %.2f standard errors, want 1", names[i], rms)
		}
	}
}
