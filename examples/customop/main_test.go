package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestRun(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	var rms float64
	_, last, _ := strings.Cut(out.String(), "(root mean square):")
	if _, err := fmt.Sscan(last, &rms); err != nil || !(rms < 0.02) {
		t.Errorf("want a test error under 0.02, where the wave's amplitude is 1:\n%s", &out)
	}
}
