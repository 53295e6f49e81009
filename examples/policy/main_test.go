package main

import (
	"io"
	"slices"
	"testing"
)

func TestLearnsToBalance(t *testing.T) {
	lengths, err := learn(1, 30, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if first, best := lengths[0], slices.Max(lengths); first > horizon/4 || best < horizon/2 {
		t.Errorf("the pole stood for %v moves at first, and %v at best, of %d", first, best, horizon)
	}
}
