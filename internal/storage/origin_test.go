package storage

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestOriginsJoinAsSets(t *testing.T) {
	var (
		cells   [12]Cell
		origins []*Origin
		sets    []map[*Cell]bool
	)
	for i := range cells {
		cells[i].Init(New(Float32, ScalarShape, nil))
		origins, sets = append(origins, cells[i].Constant().Origin), append(sets, map[*Cell]bool{&cells[i]: true})
	}
	rng := rand.New(rand.NewPCG(1, 2))
	for step := range 600 {
		if step%100 == 99 { // what came from a replaced value is an ordinary constant
			replaced := &cells[step/100]
			replaced.Set(New(Float32, ScalarShape, nil))
			for _, set := range sets {
				delete(set, replaced)
			}
		}
		a, b := rng.IntN(len(sets)), rng.IntN(len(sets))
		joined, want, got := origins[a].Join(origins[b]), maps.Clone(sets[a]), map[*Cell]bool{}
		maps.Copy(want, sets[b])
		for c := range joined.Constants() {
			if got[c] {
				t.Fatalf("step %d lists a variable twice", step)
			}
			got[c] = true
		}
		if !maps.Equal(got, want) {
			t.Fatalf("step %d lists %d variables; want %d", step, len(got), len(want))
		}
		origins, sets = append(origins, joined), append(sets, want)
	}
}
