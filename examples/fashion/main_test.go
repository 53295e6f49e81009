package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// writeData writes pictures of two kinds, black and white, and some labels too many.
func writeData(t *testing.T, extraLabels byte) string {
	const count = 20
	images, labels := []byte{0, 0, 8, 3, 0, 0, 0, count, 0, 0, 0, side, 0, 0, 0, side}, []byte{0, 0, 8, 1, 0, 0, 0, count + extraLabels}
	for i := range byte(count) {
		images, labels = append(images, bytes.Repeat([]byte{i % 2 * 255}, side*side)...), append(labels, i%2)
	}
	labels = append(labels, make([]byte, extraLabels)...)
	dir := t.TempDir()
	for _, part := range []string{"train", "t10k"} {
		for name, file := range map[string][]byte{"-images-idx3-ubyte": images, "-labels-idx1-ubyte": labels} {
			if err := os.WriteFile(filepath.Join(dir, part+name), file, 0o666); err != nil {
				t.Fatal(err)
			}
		}
	}
	return dir
}

func TestModelsLearn(t *testing.T) {
	dir := writeData(t, 0)
	for model := range recipes {
		if model == "cnn" && testing.Short() {
			continue
		}
		var out strings.Builder
		err := fashion(t.Context(), []string{"-model", model, "-data", dir, "-epochs", "6"}, &out)
		if err != nil || !strings.HasSuffix(out.String(), "test accuracy: 100.00%\n") {
			t.Errorf("%s: %v\n%s", model, err, &out)
		}
	}
}

func TestStopAndResume(t *testing.T) {
	args := []string{"-data", writeData(t, 0), "-epochs", "1", "-history", "history.csv", "-plot", "loss.svg"}
	t.Chdir(t.TempDir())
	stopped, stop := context.WithCancel(t.Context())
	stop()
	var out strings.Builder
	_, checkpoint, found := strings.Cut(fmt.Sprint(fashion(stopped, args, &out)), "run again with -checkpoint ")
	if !found {
		t.Fatalf("the run did not say how to resume:\n%s", &out)
	}
	if err := fashion(t.Context(), append(args, "-checkpoint", checkpoint), &out); err != nil || !strings.Contains(out.String(), "resuming") {
		t.Fatalf("%v\n%s", err, &out)
	}
	if files, _ := os.ReadDir("."); len(files) != 3 {
		t.Errorf("the run left %v", files)
	}
}

func TestBadArguments(t *testing.T) {
	for want, args := range map[string][]string{
		"apt-get install dataset-fashion-mnist": {"-data", t.TempDir()},
		"their labels are [21]":                 {"-data", writeData(t, 1)},
		"want -model mlp or cnn":                {"-model", "rnn"},
	} {
		if err := fashion(t.Context(), args, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: the error is %v; want it to say %q", args, err, want)
		}
	}
}
