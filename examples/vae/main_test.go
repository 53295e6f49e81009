package main

import (
	"strings"
	"testing"

	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func TestBeatsIndependentPixels(t *testing.T) {
	g := tensor.NewGenerator(1)
	m := newVAE(g)
	history, err := m.fit(g, 6, nil)
	if err != nil {
		t.Fatal(err)
	}
	sets, err := load()
	if err != nil {
		t.Fatal(err)
	}
	// No model that ignores its code can do better than the entropy of each pixel by itself.
	ink := ops.Mean(sets[1].Tensors()[0], 0)
	paper := ops.Sub(1, ink)
	entropy := -ops.Sum(ops.Add(ops.XLogY(ink, ink), ops.XLogY(paper, paper))).Item()
	if scores := history[len(history)-1].Validation; !(scores[train.Loss] < entropy-2 && scores["divergence"] > 1) {
		t.Errorf("got %v, where independent pixels have a loss of %.4g", scores, entropy)
	}
	if picture := m.draw(g, 10); strings.Count(picture, "\n") != 8 || !strings.Contains(picture, "█") {
		t.Errorf("the picture is\n%s", picture)
	}
}
