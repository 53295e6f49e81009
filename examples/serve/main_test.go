package main

import (
	"encoding/json"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gradtape/gradtape/examples/internal/digits"
	"github.com/gradtape/gradtape/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func post(h http.Handler, body string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/digits", strings.NewReader(body)))
	return w
}

func ask(t *testing.T, h http.Handler, body []byte) (answers []answer) {
	t.Helper()
	if w := post(h, string(body)); json.Unmarshal(w.Body.Bytes(), &answers) != nil {
		t.Errorf("status %d: %s", w.Code, w.Body)
	}
	return answers
}

// expectAccuracy sends the unseen digits from several goroutines at once.
func expectAccuracy(t *testing.T, weights fs.FS) {
	_, test, err := digits.Load()
	if err != nil {
		t.Fatal(err)
	}
	pixels, labels := tensor.Values[float32](test.Tensors()[0]), tensor.Values[int](test.Tensors()[1])
	c, body := must(load(weights)), must(json.Marshal(slices.Collect(slices.Chunk(pixels, digits.Pixels))))
	var requests sync.WaitGroup
	for range 4 {
		requests.Go(func() {
			right := 0
			for i, a := range ask(t, c, body) {
				if a.Digit == labels[i] && 0.1 <= a.Probability && a.Probability <= 1 {
					right++
				}
			}
			if right < len(labels)*95/100 {
				t.Errorf("%d of %d are right, want 95%%", right, len(labels))
			}
		})
	}
	requests.Wait()
}

func TestEmbeddedWeights(t *testing.T) { expectAccuracy(t, embedded) }

func TestFreshWeights(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains a model")
	}
	dir := t.TempDir()
	if err := learn(filepath.Join(dir, weightsName)); err != nil {
		t.Fatal(err)
	}
	expectAccuracy(t, os.DirFS(dir))
}

func TestTheSampleRequest(t *testing.T) {
	got := ask(t, must(load(embedded)), must(os.ReadFile("testdata/images.json")))
	if len(got) != 2 || got[0].Digit != 0 || got[1].Digit != 1 {
		t.Errorf("got %v, want a 0 and a 1", got)
	}
}

func TestOddRequests(t *testing.T) {
	c := must(load(embedded))
	if w := post(c, "[]"); w.Code != http.StatusOK || w.Body.String() != "[]\n" {
		t.Errorf("no images: status %d: %s", w.Code, w.Body)
	}
	for cause, body := range map[string]string{
		"want a JSON list": "0,0,1",
		"not 64 pixels":    "[[]]",
		"from 0 to 1":      "[[" + strings.Repeat("0,", digits.Pixels-1) + "255]]",
		"too large":        strings.Repeat(" ", maxRequest) + "[]",
	} {
		if w := post(c, body); w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), cause) {
			t.Errorf("got status %d and %q, want %q", w.Code, w.Body, cause)
		}
	}
}
