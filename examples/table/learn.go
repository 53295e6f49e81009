package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/tensor"
)

// learn trains a model, saves it, and scores it on rows that chose nothing.
func learn(ctx context.Context, table *data.Table, o options, out io.Writer) error {
	if err := checkDestination(o.model); err != nil {
		return err
	}
	s, err := chooseSchema(table, o, out)
	if err != nil {
		return err
	}
	set, err := s.set(table, o.missing != "stop")
	if err != nil {
		return err
	}
	if dropped := table.Len() - set.Len(); dropped > 0 {
		fmt.Fprintf(out, "dropped %d of %d rows for a missing or bad cell\n", dropped, table.Len())
	}
	if set.Len() < 3 {
		return fmt.Errorf("%d rows are too few to train, validate and test on", set.Len())
	}
	rest, test := set.Split(0.2, 1)
	training, validation := rest.Split(0.15, 2)
	fmt.Fprintf(out, "%d rows to train, %d to validate and %d to test\n", training.Len(), validation.Len(), test.Len())

	m := newModel(s, tensor.NewGenerator(1))
	if err := m.Input.Fit(training.Tensors()[0]); err != nil {
		return err
	}
	if !m.classifies() {
		if err := m.Output.Fit(training.Tensors()[1]); err != nil {
			return err
		}
	}
	optimizer := optim.New(nn.VariablesOf(m), optim.AdamW{Rate: 0.003, WeightDecay: 0.01})
	trainer := train.New(m, optimizer, nil)
	_, err = trainer.Fit(ctx, m.objective, training, train.FitOptions{
		Epochs: o.epochs, BatchSize: 32, Validation: validation, Patience: 15, KeepBest: true, Progress: out,
	})
	if errors.Is(err, context.Canceled) && optimizer.Steps() > 0 { // an untrained model replaces nothing
		fmt.Fprintln(out, "stopped early")
	} else if err != nil {
		return err
	}
	if err := m.save(o.model); err != nil {
		return err
	}
	fmt.Fprintln(out, "saved", o.model)

	scores, err := trainer.Evaluate(context.WithoutCancel(ctx), m.objective, test, 1024)
	switch {
	case err != nil:
	case m.classifies():
		_, err = fmt.Fprintf(out, "test accuracy: %.2f%%\n", 100*scores["accuracy"])
	default:
		std := m.Output.Std.Value().Item()
		_, err = fmt.Fprintf(out, "the target's standard deviation: %.4g\ntest root mean squared error: %.4g\n",
			std, std*math.Sqrt(scores["loss"]))
	}
	return err
}

// checkDestination finds, before any work can be lost, that the model cannot be saved or would replace something else.
func checkDestination(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		if _, err := loadModel(path); err != nil {
			return fmt.Errorf("%w\nit will not be replaced; name another file with -model", err)
		}
	}
	_, err := os.Stat(filepath.Dir(path))
	return err
}

// set returns the features and the target of a table.
func (s schema) set(table *data.Table, drop bool) (_ *data.Set, err error) {
	if drop {
		if table, err = table.Complete(append([]data.Column{s.Target}, s.Features...)...); err != nil {
			return nil, fmt.Errorf("%w\nuse -ignore or -labels if a whole column is at fault", err)
		}
	}
	var y *tensor.Tensor
	x, err := table.Features(tensor.Float64, s.Features...)
	switch {
	case err != nil:
	case s.classifies():
		y, err = table.Labels(s.Target)
	default:
		y, err = table.Features(tensor.Float64, s.Target)
	}
	if err != nil {
		return nil, fmt.Errorf("%w\nuse -missing drop or -missing fill for a few such cells, and -ignore or -labels for a whole column", err)
	}
	return data.NewSet(x, y)
}
