package grouptest

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tensor"
)

// BenchmarkAllReduce has rank 0 report, for each of some sizes, the least time of an all-reduce in a reuse scope. It takes
// no count from b, because the replicas must agree on theirs.
func BenchmarkAllReduce(b *testing.B, g *parallel.Group) {
	var pool tensor.Pool
	for _, kibibytes := range []int{1, 64, 4 << 10, 32 << 10} {
		x, least := tensor.Zeros(tensor.Float32, kibibytes<<10/4), math.Inf(1)
		for range 20 {
			scope, start := pool.Begin(), time.Now()
			g.AllReduce(scope.Enter(x))
			least = min(least, time.Since(start).Seconds())
			scope.End()
		}
		if g.Rank() == 0 {
			b.ReportMetric(1e6*least, fmt.Sprintf("µs/%dKiB", kibibytes))
		}
	}
}
