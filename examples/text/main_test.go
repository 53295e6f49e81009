package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLearnsARefrain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "refrain.txt")
	if err := os.WriteFile(path, []byte(strings.Repeat("light ", 50)), 0o666); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := text(t.Context(), []string{"-data", path, "-hidden", "16", "-epochs", "120", "-prompt", "li"}, &out); err != nil {
		t.Fatal(err)
	}
	_, last, _ := strings.Cut(out.String(), "test loss:")
	var loss float64
	if _, err := fmt.Sscan(last, &loss); err != nil || loss > 1 || !strings.Contains(out.String(), "light light") {
		t.Errorf("the model has not learnt the refrain:\n%s", &out)
	}
}
