package gradtape

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/internal/reference"
)

// caseFiles calls f with the cases of each file in testdata/reference but the checker's.
func caseFiles(t testing.TB, f func(file string, cases []reference.Case)) {
	t.Helper()
	paths, err := filepath.Glob("testdata/reference/*.jsonl*")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no reference cases: %v", err)
	}
	for _, path := range paths {
		name, _, _ := strings.Cut(filepath.Base(path), ".")
		if strings.HasPrefix(name, "checker") {
			continue
		}
		cases, err := reference.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		f(name, cases)
	}
}

// eachCase runs verify as a subtest for each case, and again in single precision where the case asks for it.
func eachCase(t *testing.T, verify func(c reference.Case) error) {
	caseFiles(t, func(file string, cases []reference.Case) {
		t.Run(file, func(t *testing.T) {
			for _, c := range cases {
				t.Run(c.Name, func(t *testing.T) {
					if err := c.Steps.Known(); err != nil {
						t.Fatal(err)
					}
					if err := verify(c); err != nil {
						t.Errorf("%v\n%v", c.Steps, err)
					}
					if !c.Single {
						return
					}
					if err := verify(c.InSingle()); err != nil {
						t.Errorf("%v\nin single precision: %v", c.Steps, err)
					}
				})
			}
		})
	})
}

func TestReference(t *testing.T) {
	eachCase(t, func(c reference.Case) error { return c.Verify(c.Steps.Run) })
}
