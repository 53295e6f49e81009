package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestAccuracy(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	var percent float64
	if _, err := fmt.Sscanf(lines[len(lines)-1], "test accuracy: %f%%", &percent); err != nil || percent < 96 {
		t.Errorf("want a test accuracy of 96%% or more:\n%s", &out)
	}
}
