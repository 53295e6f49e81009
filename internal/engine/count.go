package engine

import (
	"time"

	"github.com/gradtape/gradtape/internal/count"
)

// countedKernel runs a call's kernel, and adds it to the counters of its op.
func countedKernel(c Call) Tensors {
	op, start := count.OpNamed(c.Op.Name), time.Now()
	out := c.Op.Kernel(c)
	op.Time.AddSince(start)
	op.Calls.Add(1)
	for i := range out.n {
		op.Bytes.Add(len(Header(out.At(i)).Bytes()))
	}
	return out
}
