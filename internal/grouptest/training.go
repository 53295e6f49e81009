package grouptest

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tensor"
)

// A Problem is a small classifier with class weights, and a set with runs of ignored labels.
type Problem struct {
	Net     struct{ Hidden, Head *nn.Linear }
	Trainer *train.Trainer
	Set     *data.Set
}

// Options cut a problem's 49 rows into batches that 2 or 3 ranks divide, but for the last, whose one row leaves ranks idle.
var Options = train.FitOptions{Epochs: 4, BatchSize: 12, InOrder: true}

// NewProblem returns a problem whose first weights depend on a seed.
func NewProblem(t *testing.T, seed uint64) *Problem {
	p, g := new(Problem), tensor.NewGenerator(seed)
	p.Net.Hidden, p.Net.Head = nn.NewLinear(g, 4, 8), nn.NewLinear(g, 8, 3)
	p.Trainer = train.New(&p.Net, optim.New(nn.VariablesOf(&p.Net), optim.SGD{Rate: 0.2, Momentum: 0.5}), g)
	labels := make([]int, 49)
	for i := range labels {
		// In turn: one replica's shard of the first batch, one rank's of the second, and the whole third.
		if labels[i] = i * i % 7 % 3; i < 7 || 12 <= i && i < 24 && i%2 == 1 || 24 <= i && i < 36 {
			labels[i] = ops.IgnoreLabel
		}
	}
	var err error
	p.Set, err = data.NewSet(tensor.NewGenerator(9).Normal(tensor.Float32, 0, 1, len(labels), 4), tensor.Vector(labels...))
	Must(t, err)
	return p
}

// Objective is the problem's.
func (p *Problem) Objective(pass *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
	logits := p.Net.Head.Forward(pass, ops.Tanh(p.Net.Hidden.Forward(pass, batch[0])))
	weighted := nn.CrossEntropyOptions{Weights: tensor.Vector[float32](0.2, 1, 5)}
	pass.SetDenominator(weighted.Denominator(batch[1]))
	pass.Report("logit", ops.Mean(logits))
	return nn.CrossEntropyWith(logits, batch[1], weighted)
}

// Fit fits a rank's shard, in batches that add up to those of Options.
func (p *Problem) Fit(ctx context.Context, rank, ranks int, objective train.Objective, o train.FitOptions) error {
	o.BatchSize, o.Validation = o.BatchSize/ranks, p.Set.Shard(rank, ranks)
	_, err := p.Trainer.Fit(ctx, objective, o.Validation, o)
	return err
}

// Check fails the test unless the weights and the history are, to rounding, those of one goroutine with seed 0.
func (p *Problem) Check(t *testing.T) {
	t.Helper()
	alone := NewProblem(t, 0)
	Must(t, alone.Fit(t.Context(), 0, 1, alone.Objective, Options))
	const tolerance = 2e-6
	got := nn.VariablesOf(&p.Net).Values()
	for name, want := range nn.VariablesOf(&alone.Net).Values() {
		if gap := ops.Max(ops.Abs(ops.Sub(got[name], want))).Item(); !(gap < tolerance) {
			t.Errorf("%s is %g from that of one goroutine", name, gap)
		}
	}
	for i, want := range alone.Trainer.History() {
		got := p.Trainer.History()[i]
		for name := range want.Training {
			if !(math.Abs(got.Training[name]-want.Training[name])+math.Abs(got.Validation[name]-want.Validation[name]) < tolerance) {
				t.Errorf("got the epoch %v; want %v", got, want)
			}
		}
	}
}

// Training tests the trainers of a group of two or three.
func Training(t *testing.T, g *parallel.Group) {
	for replicas := 1; replicas <= 2; replicas++ {
		p := Joined(t, g)
		p.Trainer.Replicate(replicas)
		Must(t, p.Fit(t.Context(), g.Rank(), g.Size(), p.Objective, Options))
		p.Check(t)
	}
	interruptions(t, g)
	mismatches(t, g)
	layerState(t, g)
}

// Joined returns a problem whose trainer has joined a group. Until then, each rank had weights of its own.
func Joined(t *testing.T, g *parallel.Group) *Problem {
	p := NewProblem(t, uint64(g.Rank()))
	Must(t, p.Trainer.Join(g))
	return p
}

// interruptions has rank 1 fail, and then be cancelled. Neither may cost anything.
func interruptions(t *testing.T, g *parallel.Group) {
	p, o := Joined(t, g), Options
	o.Checkpoint, o.Prefetch = filepath.Join(t.TempDir(), "run.safetensors"), true
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	steps := 0
	objective := func(pass *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		if g.Rank() == 1 && pass.Training() {
			switch steps++; steps {
			case 2:
				return ops.Div(p.Objective(pass, batch...), 0)
			case 7:
				cancel()
			}
		}
		return p.Objective(pass, batch...)
	}
	err := p.Fit(ctx, g.Rank(), g.Size(), objective, o)
	if Refused(t, err, "batch 2", "replica 1"); !errors.Is(err, optim.ErrNotFinite) {
		t.Errorf("got %v; want ErrNotFinite", err)
	}
	if err := p.Fit(ctx, g.Rank(), g.Size(), objective, o); err != context.Canceled {
		t.Errorf("got %v; want context.Canceled", err)
	}

	p = NewProblem(t, 5)
	if err := p.Trainer.Resume(o.Checkpoint); g.Rank() == 0 {
		Must(t, err)
	} else if !errors.Is(err, os.ErrNotExist) {
		t.Errorf("rank %d has a checkpoint: %v", g.Rank(), err)
	}
	Must(t, p.Trainer.Join(g))
	Must(t, p.Fit(t.Context(), g.Rank(), g.Size(), p.Objective, o))
	p.Check(t)
}

func mismatches(t *testing.T, g *parallel.Group) {
	layer := nn.NewLinear(tensor.NewGenerator(0), 4, 2+g.Rank())
	Refused(t, train.New(layer, optim.New(nn.VariablesOf(layer), optim.SGD{Rate: 1}), nil).Join(g), "weight", "[2 4]", "[3 4]")

	p, o := Joined(t, g), Options
	o.Epochs += g.Rank()
	Refused(t, p.Fit(t.Context(), g.Rank(), g.Size(), p.Objective, o), "Epochs 4", "Epochs 5")

	batch := p.Set.Tensors()
	if g.Rank() == 1 {
		batch[0] = tensor.Zeros(tensor.Float32, p.Set.Len(), 5)
	}
	_, err := p.Trainer.Step(p.Objective, batch...)
	Refused(t, err, "replica 1", "[49 5]")

	if g.Rank() == 0 {
		_, err = p.Trainer.Step(p.Objective, batch...)
	} else {
		err = p.Trainer.Join(g)
	}
	Refused(t, err, "is elsewhere")
}

// layerState checks that shards draw their own random numbers, that a layer which one rank alone reads is trained, and that
// the models stay the same all the same.
func layerState(t *testing.T, g *parallel.Group) {
	generator := tensor.NewGenerator(1)
	net := struct {
		Norm *nn.BatchNorm
		Rare *nn.Linear
	}{nn.NewBatchNorm(2), nn.NewLinear(generator, 2, 2)}
	trainer := train.New(&net, optim.New(nn.VariablesOf(&net), optim.SGD{Rate: 1}), generator)
	Must(t, trainer.Join(g))
	before := net.Rare.Weight.Value()
	var key *tensor.Tensor
	_, err := trainer.Step(func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		y := net.Norm.Forward(p, batch[0])
		if key = p.Keep(p.Key()); g.Rank() == 1 {
			y = net.Rare.Forward(p, y)
		}
		return ops.Mean(ops.Square(y))
	}, ops.Add(tensor.New([]float32{5, 0, 15, 0}, 2, 2), g.Rank()))
	Must(t, err)
	if first := g.Broadcast(key, 0); g.Rank() > 0 && ops.All(ops.Equal(first, key)).Item() != 0 {
		t.Errorf("ranks 0 and %d drew the same key", g.Rank())
	}
	if ops.All(ops.Equal(before, net.Rare.Weight.Value())).Item() != 0 {
		t.Error("the layer that rank 1 read was not trained")
	}
	Same(t, "the running mean", net.Norm.RunningMean.Value(), tensor.Vector[float32](1, 0))
	for _, n := range nn.VariablesOf(&net) {
		Same(t, n.Name, n.Variable.Value(), g.Broadcast(n.Variable.Value(), 0))
	}
}
