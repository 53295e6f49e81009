package main

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/parallel"
)

func checkAccuracy(t *testing.T, output string, err error) {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(output), "\n")
	var percent float64
	if _, unread := fmt.Sscanf(lines[len(lines)-1], "test accuracy: %f%%", &percent); err != nil || unread != nil || percent < 96 {
		t.Errorf("want a test accuracy of 96%% or more, and got %v:\n%s", err, output)
	}
}

func TestAccuracyOnGoroutines(t *testing.T) {
	var out strings.Builder
	err := parallel.Run(t.Context(), 2, func(ctx context.Context, g *parallel.Group) error {
		return learn(ctx, g, train.FitOptions{Epochs: 20, Progress: &out})
	})
	checkAccuracy(t, out.String(), err)
}
