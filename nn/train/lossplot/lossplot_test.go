package lossplot_test

import (
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/nn/internal/nntest"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/nn/train/lossplot"
)

func TestSave(t *testing.T) {
	path := filepath.Join(t.TempDir(), "loss.svg")
	var history train.History
	nntest.Says(t, lossplot.Save(path, history), "no loss to draw")
	for i := range 100 {
		history = append(history, train.Epoch{Number: i + 1, Training: train.Scores{train.Loss: 1 / float64(i)}})
	}
	history[3].Validation, history[4].Validation = train.Scores{train.Loss: 0.5}, train.Scores{train.Loss: math.NaN()}
	for epochs, labels := range map[int][]string{2: {"training", "2"}, 100: {"training", "validation", "epoch", "10", "100"}} {
		nntest.OK(t, lossplot.Save(path, history[:epochs]))
		svg := string(nntest.Must(os.ReadFile(path)))
		for _, label := range labels {
			if !strings.Contains(svg, ">"+label+"</text>") {
				t.Errorf("the plot of %d epochs has no label %q", epochs, label)
			}
		}
	}
	nntest.Says(t, lossplot.Save(path+".doc", history), "doc")
}

func ExampleNew() {
	p, err := lossplot.New(train.History{
		{Number: 1, Training: train.Scores{train.Loss: 0.9}, Validation: train.Scores{train.Loss: 0.7}},
		{Number: 2, Training: train.Scores{train.Loss: 0.4}, Validation: train.Scores{train.Loss: 0.5}},
	})
	if err != nil {
		log.Fatal(err)
	}
	p.Title.Text = "A first run" // then Save it, or draw it beside others
	fmt.Printf("%s from %.3f to %.3f\n", p.Y.Label.Text, p.Y.Min, p.Y.Max)
	// Output: loss from 0.375 to 0.925
}
