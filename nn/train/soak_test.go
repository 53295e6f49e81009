package train_test

import (
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var soak = flag.Duration("soak", 500*time.Millisecond, "how long TestSoak runs")

// A release is a snapshot, with what a separate model that has loaded the same weights from a file answers to each question.
type release struct {
	snapshot *nn.Snapshot
	answers  [][]float32
}

func soakModel(g *tensor.Generator) nn.Sequential {
	return nn.Sequential{nn.NewLinear(g, 64, 128), nn.NewBatchNorm(128), nn.Func(ops.Relu), nn.Dropout{Rate: 0.1}, nn.NewLinear(g, 128, 10)}
}

// TestSoak trains, saves and serves from 64 goroutines at once. Run it at length with -soak 10m -timeout 0 -v.
func TestSoak(t *testing.T) {
	g, dir := tensor.NewGenerator(1), t.TempDir()
	net, witness := soakModel(g), soakModel(g)
	trainer := train.New(net, optim.New(nn.VariablesOf(net), optim.Adam{Rate: 1e-3}), g)
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return nn.CrossEntropy(net.Forward(p, batch[0]), batch[1])
	}
	var questions []*tensor.Tensor
	for rows := 1; rows <= 64; rows *= 2 {
		questions = append(questions, g.Normal(tensor.Float32, 0, 1, rows, 64))
	}
	check := func(err error) {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
	}

	var latest atomic.Pointer[release]
	steps := 0
	publish := func() {
		for range 5 {
			x := g.Normal(tensor.Float32, 0, 1, 100+steps%29, 64)
			_, err := trainer.Step(objective, x, ops.ArgMax(ops.Slice(x, 1, 0, 10), 1))
			check(err)
			steps++
		}
		check(trainer.Save(filepath.Join(dir, "run")))
		check(nn.VariablesOf(net).Save(filepath.Join(dir, "weights")))
		check(nn.VariablesOf(witness).Load(os.DirFS(dir), "weights"))
		r := &release{snapshot: nn.VariablesOf(net).Snapshot()}
		for _, x := range questions {
			r.answers = append(r.answers, tensor.Values[float32](witness.Forward(nn.NewPass(nn.PassOptions{}), x)))
		}
		latest.Store(r)
	}
	publish()

	var (
		servers sync.WaitGroup
		pause   sync.RWMutex // lets memory be measured with no request under way
		done    atomic.Bool
		served  atomic.Int64
	)
	defer servers.Wait()
	defer done.Store(true)
	for i := range 64 {
		servers.Go(func() {
			var pool tensor.Pool
			for n := i; !done.Load() && !t.Failed(); n++ {
				pause.RLock()
				r, q, scope := latest.Load(), n%len(questions), pool.Begin()
				y := net.Forward(nn.NewPass(nn.PassOptions{Reader: r.snapshot, Scope: scope}), questions[q])
				if !slices.Equal(tensor.Values[float32](y), r.answers[q]) {
					t.Errorf("question %d got an answer that is not its snapshot's", q)
				}
				scope.End()
				pause.RUnlock()
				served.Add(1)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}

	var heap []uint64
	var goroutines []int
	for range 10 {
		for end := time.Now().Add(*soak / 10); time.Now().Before(end); {
			publish()
		}
		var m runtime.MemStats
		pause.Lock()
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&m)
		pause.Unlock()
		heap, goroutines = append(heap, m.HeapAlloc>>10), append(goroutines, runtime.NumGoroutine())
	}
	t.Logf("%d steps, %d answers; KiB in use %v; goroutines %v", steps, served.Load(), heap, goroutines)
	if slices.Max(goroutines) > goroutines[0]+runtime.GOMAXPROCS(0) { // the kernels' workers start when first needed
		t.Errorf("the goroutines grew: %v", goroutines)
	}
	// The pools have not met every shape until each server has asked every question, which a short run cannot promise.
	if *soak >= time.Minute && slices.Max(heap) > heap[0]+heap[0]/10 {
		t.Errorf("memory grew: %v KiB", heap)
	}
}
