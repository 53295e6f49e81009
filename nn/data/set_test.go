package data_test

import (
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gradtape/gradtape/internal/tensorio/filetest"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// counting returns a set whose row i holds i twice: as an integer, and as a row of floats.
func counting(t *testing.T, rows int) *data.Set {
	count := tensor.Range(tensor.Int64, 0, float64(rows), 1)
	set, err := data.NewSet(count, ops.Reshape(ops.Cast(count, tensor.Float32), rows, 1))
	filetest.OK(t, err)
	return set
}

// rowsOf returns which rows of a counting set some tensors hold.
func rowsOf(t *testing.T, tensors []*tensor.Tensor) []int {
	t.Helper()
	rows := tensor.Values[int](tensors[0])
	equal(t, "the second tensor's rows", tensor.Values[int](tensors[1]), rows)
	return rows
}

func epoch(t *testing.T, set *data.Set, b data.BatchOptions) (batches [][]int) {
	t.Helper()
	for batch := range set.Batches(b) {
		batches = append(batches, rowsOf(t, batch))
	}
	equal(t, "NumBatches", set.NumBatches(b), len(batches))
	return batches
}

func TestBatches(t *testing.T) {
	for name, c := range map[string]struct {
		rows     int
		batching data.BatchOptions
		want     [][]int
	}{
		"a short last batch":  {5, data.BatchOptions{Size: 2}, [][]int{{0, 1}, {2, 3}, {4}}},
		"dropped":             {5, data.BatchOptions{Size: 2, DropShort: true}, [][]int{{0, 1}, {2, 3}}},
		"never the only one":  {2, data.BatchOptions{Size: math.MaxInt, DropShort: true}, [][]int{{0, 1}}},
		"all rows by default": {3, data.BatchOptions{}, [][]int{{0, 1, 2}}},
		"skipped":             {4, data.BatchOptions{Size: 2, Skip: 1}, [][]int{{2, 3}}},
		"all skipped":         {4, data.BatchOptions{Size: 2, Skip: 3}, nil},
		"no rows":             {0, data.BatchOptions{Size: 2, Shuffle: true}, nil},
	} {
		equal(t, name, epoch(t, counting(t, c.rows), c.batching), c.want)
	}
}

func TestShuffleDependsOnSeedAndEpochAlone(t *testing.T) {
	set, b := counting(t, 10), data.BatchOptions{Size: 4, Shuffle: true, Seed: 7, Epoch: 2}
	want := [][]int{{8, 1, 0, 6}, {4, 2, 9, 7}, {3, 5}} // checkpoints rely on this order never changing
	equal(t, "the order", epoch(t, set, b), want)
	for range set.Batches(b) {
		break
	}
	b.Skip = 1
	equal(t, "resumed", epoch(t, set, b), want[1:])
	for _, other := range []data.BatchOptions{{Shuffle: true, Seed: 7, Epoch: 3}, {Shuffle: true, Seed: 8, Epoch: 2}} {
		rows := epoch(t, set, other)[0]
		if slices.Equal(rows, slices.Concat(want...)) {
			t.Errorf("%+v gives the same order", other)
		}
		equal(t, "the rows", slices.Sorted(slices.Values(rows)), rowsOf(t, set.Tensors()))
	}
}

func TestSplit(t *testing.T) {
	for _, c := range []struct {
		rows     int
		fraction float64
		held     int
	}{{100, 0.2, 20}, {10, 0.26, 3}, {5, 0.01, 1}, {5, 0.99, 4}, {5, 0, 0}, {5, 1, 5}, {1, 0.5, 0}, {0, 0.5, 0}} {
		set := counting(t, c.rows)
		rest, held := set.Split(c.fraction, 1)
		equal(t, "the lengths", []int{rest.Len(), held.Len()}, []int{c.rows - c.held, c.held})
		both := append(rowsOf(t, rest.Tensors()), rowsOf(t, held.Tensors())...)
		slices.Sort(both)
		equal(t, "the rows", both, rowsOf(t, set.Tensors()))
	}
	_, held := counting(t, 10).Split(0.3, 7)
	equal(t, "the rows that a seed holds out", rowsOf(t, held.Tensors()), []int{1, 7, 8})
}

func TestShardsHoldEachRowOnce(t *testing.T) {
	for rank, want := range [][]int{{0, 3, 6}, {1, 4}, {2, 5}} {
		equal(t, "the rows", rowsOf(t, counting(t, 7).Shard(rank, 3).Tensors()), want)
	}
	equal(t, "of no rows", counting(t, 0).Shard(1, 2).Len(), 0)
}

func TestSetRefusesMisuse(t *testing.T) {
	for phrase, tensors := range map[string][]*tensor.Tensor{
		"at least one": nil, "tensor 0: the tensor is nil": {nil}, "scalar": {tensor.Scalar(1)},
		"tensor 0 is [1], and tensor 1 is [2]": {tensor.Vector(1), tensor.Vector(1, 2)},
	} {
		_, err := data.NewSet(tensors...)
		filetest.Refused(t, err, phrase)
	}
	set := counting(t, 3)
	filetest.Refused(t, tensor.Try(func() { set.Split(math.NaN(), 0) }), "Split", "from 0 to 1")
	filetest.Refused(t, tensor.Try(func() { set.Shard(2, 2) }), "Shard", "out of range")
	filetest.Refused(t, tensor.Try(func() { set.Batches(data.BatchOptions{Size: -1}) }), "Batches", "negative")
}

func TestAShardOfAShardHasTheRightRows(t *testing.T) {
	set, err := data.NewSet(tensor.Range(tensor.Int64, 0, 12, 1))
	if err != nil {
		t.Fatal(err)
	}
	part, want := set.Shard(1, 2).Shard(0, 2), []int{1, 5, 9}
	if got := tensor.Values[int](part.Tensors()[0]); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	for _, shuffle := range []bool{false, true} {
		var got []int
		for batch := range part.Batches(data.BatchOptions{Size: 2, Shuffle: shuffle}) {
			got = append(got, tensor.Values[int](batch[0])...)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("shuffle %t: got %v, want %v", shuffle, got, want)
		}
	}
}
