package main

import (
	"math"
	"testing"
)

// torchChecks are what PyTorch 2.13 computes for each workload.
var torchChecks = map[string]float64{
	"gemm32-128":  43.622878336596585,
	"gemm32-1024": 3880.1341351425385,
	"gemm64-1024": 3880.1346523425855,
	"tiny":        0.3000977337360382,
	"mlp":         1.4864997863769531,
	"cnn":         2.0086495876312256,
	"lstm":        4.516874313354492,
	"transformer": 3.524245262145996,
	"pendulum":    -0.9492553603651767,
	"hvp":         -10228.650869138019,
}

func TestWorkloadsAgreeWithPyTorch(t *testing.T) {
	for _, w := range workloads {
		t.Run(w.name+"/"+w.peer, func(t *testing.T) {
			_, r := w.warm()
			if want := torchChecks[w.name]; !(math.Abs(r.Check-want) <= 1e-4*math.Abs(want)) {
				t.Errorf("computed %v, want %v", r.Check, want)
			}
		})
	}
}

func TestUnknownWorkload(t *testing.T) {
	if _, err := choose([]string{"pendulum", "nonesuch"}); err == nil {
		t.Error("got no error")
	}
}

func BenchmarkWorkloads(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name+"/"+w.peer, func(b *testing.B) {
			step, _ := w.warm()
			b.ReportAllocs()
			for b.Loop() {
				step(false)
			}
		})
	}
}
