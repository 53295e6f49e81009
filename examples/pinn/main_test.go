package main

import (
	"io"
	"testing"
)

func TestSolve(t *testing.T) {
	steps, limit := 1500, 0.01
	if testing.Short() {
		steps, limit = 400, 0.2
	}
	s, err := solve(steps, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got := largestError(s); !(got < limit) {
		t.Errorf("the largest error is %v, want under %v", got, limit)
	}
}
