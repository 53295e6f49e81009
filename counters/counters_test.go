package counters_test

import (
	"fmt"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gradtape/gradtape/counters"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
	"github.com/gradtape/gradtape/trace"
)

func ExampleMeasure() {
	x := tensor.Vector(1.0, 2, 3)
	c := counters.Measure(func() {
		tape.Grad(func(x *tensor.Tensor) *tensor.Tensor { return ops.Sum(ops.Exp(x)) })(x)
	})
	fmt.Println(c.Ops["Exp"].Calls, c.Ops["Exp"].Bytes, c.Recorded, c.BackwardPasses)
	// Output: 1 24 2 1
}

func ExampleProfile() {
	fmt.Print(counters.Profile{
		"Relu":   {Calls: 10, Time: time.Millisecond, Bytes: 4096},
		"MatMul": {Calls: 30, Time: 3 * time.Millisecond, Bytes: 12288},
	})
	// Output:
	//    share     ms  calls  µs/call  bytes  op
	//    75.0%  3.000     30   100.00  12288  MatMul
	//    25.0%  1.000     10   100.00   4096  Relu
	//   100.0%  4.000     40   100.00  16384  total
}

func TestCountingLastsUntilTheLastStop(t *testing.T) {
	work := func() { tape.Grad(ops.Exp)(tensor.Vector(1.0, 2)) }
	first, second := counters.Start(), counters.Start()
	before := counters.Read()
	first()
	first()
	work()
	second()
	after := counters.Read()
	if got := after.Since(before).Ops["Exp"].Calls; got != 1 {
		t.Errorf("counted %d calls; want 1", got)
	}
	if work(); !reflect.DeepEqual(counters.Read(), after) {
		t.Errorf("counted while off:\n%v", counters.Read().Since(after))
	}
}

func TestEveryGoroutineCounts(t *testing.T) {
	c := counters.Measure(func() {
		var all sync.WaitGroup
		for range 8 {
			all.Go(func() {
				for range 100 {
					ops.Add(tensor.Scalar(1.0), 2)
				}
			})
		}
		all.Wait()
	})
	if len(c.Ops) != 1 || c.Ops["Add"].Calls != 800 {
		t.Errorf("want 800 calls of Add alone:\n%v", c)
	}
}

func TestBytesAreAllocatedOnceAndThenReused(t *testing.T) {
	var pool tensor.Pool
	x := tensor.Zeros(tensor.Float32, 1000)
	step := func() {
		scope := pool.Begin()
		defer scope.End()
		ops.Exp(scope.Enter(x))
	}
	first, second := counters.Measure(step), counters.Measure(step)
	if first.BytesAllocated < 4000 || first.BytesReused != 0 || second.BytesAllocated != 0 || second.BytesReused != 4000 {
		t.Errorf("got\n%v\nand then\n%v", first, second)
	}
}

func TestATraceIsCountedOnceForEachShape(t *testing.T) {
	f := trace.New(ops.Exp).Apply
	c := counters.Measure(func() {
		for _, n := range []int{2, 2, 3} {
			f(tensor.Zeros(tensor.Float64, n))
		}
	})
	if !strings.Contains(c.String(), "traces: 2") {
		t.Errorf("want 2 traces:\n%v", c)
	}
}

func TestNoHandlerIsRegistered(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	out, err := exec.Command("go", "list", "-deps", ".", "../nn/train", "../parallel").Output()
	if deps := strings.Fields(string(out)); err != nil || slices.Contains(deps, "expvar") || slices.Contains(deps, "net/http") {
		t.Errorf("got %v and the dependencies %v", err, deps)
	}
}
