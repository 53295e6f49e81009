// Distributed trains a network on the digits, in the processes of an MPI job. It needs Open MPI, cgo and pkg-config.
//
//	go build -tags mpi -o distributed ./examples/distributed
//	mpirun -np 2 ./distributed -checkpoint digits.safetensors
//
// If a rank is killed, the job ends with an error, and the same command goes on from the last checkpoint.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/gradtape/gradtape/examples/internal/digits"
	"github.com/gradtape/gradtape/examples/internal/run"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tensor"
)

func main() {
	run.Main(func(ctx context.Context, args []string, out io.Writer) error {
		flags := flag.NewFlagSet("distributed", flag.ExitOnError)
		o := train.FitOptions{Progress: out}
		flags.IntVar(&o.Epochs, "epochs", 20, "runs over the training set")
		flags.StringVar(&o.Checkpoint, "checkpoint", "", "save to this `file` after each epoch, and resume from it if it exists")
		_ = flags.Parse(args) // it exits on an error
		return inJob(func(group *parallel.Group) error { return learn(ctx, group, o) })
	})
}

// learn is what each rank runs.
func learn(ctx context.Context, group *parallel.Group, o train.FitOptions) error {
	training, test, err := digits.Load()
	if err != nil {
		return err
	}
	g := tensor.NewGenerator(1)
	net := struct{ Hidden, Head *nn.Linear }{nn.NewLinear(g, digits.Pixels, 128), nn.NewLinear(g, 128, digits.Classes)}
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		logits := net.Head.Forward(p, ops.Relu(net.Hidden.Forward(p, batch[0])))
		p.Report("accuracy", nn.Accuracy(logits, batch[1]))
		return nn.CrossEntropy(logits, batch[1])
	}

	o.BatchSize = max(32/group.Size(), 1) // on each rank
	schedule := optim.Cosine(o.Epochs*training.Len()/(o.BatchSize*group.Size()), 0)
	trainer := train.New(&net, optim.New(nn.VariablesOf(&net), optim.Adam{Rate: 0.01}, optim.Scheduled(schedule)), g)
	if group.Rank() > 0 {
		o.Progress = nil
	} else if err := trainer.Resume(o.Checkpoint); err == nil {
		fmt.Fprintln(o.Progress, "resuming from", o.Checkpoint)
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := trainer.Join(group); err != nil { // now every rank has what rank 0 has
		return err
	}
	if _, err := trainer.Fit(ctx, objective, training.Shard(group.Rank(), group.Size()), o); err != nil || group.Rank() > 0 {
		return err
	}

	scores, err := trainer.Evaluate(ctx, objective, test, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(o.Progress, "test accuracy: %.2f%%\n", 100*scores["accuracy"])
	return err
}
