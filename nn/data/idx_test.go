package data_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/gradtape/gradtape/internal/tensorio/filetest"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/tensor"
)

func idx[E uint8 | int8 | int16 | int32 | float32 | float64](code byte, elements []E, sizes ...uint32) []byte {
	b := bytes.NewBuffer([]byte{0, 0, code, byte(len(sizes))})
	binary.Write(b, binary.BigEndian, sizes)
	binary.Write(b, binary.BigEndian, elements)
	return b.Bytes()
}

func readIDX(r io.Reader) error {
	_, err := data.ReadIDX(r)
	return err
}

func TestReadIDX(t *testing.T) {
	long := bytes.Repeat([]byte("a prime"), 100_000) // a stream of this length is read in several pieces
	for name, c := range map[string]struct {
		content []byte
		want    *tensor.Tensor
	}{
		"images":  {idx(0x08, []uint8{1, 2, 3, 255}, 2, 1, 2), tensor.New([]uint8{1, 2, 3, 255}, 2, 1, 2)},
		"int8":    {idx(0x09, []int8{-128, 127}, 2), tensor.Vector[int32](-128, 127)},
		"int16":   {idx(0x0b, []int16{-300, 2}, 2), tensor.Vector[int32](-300, 2)},
		"int32":   {idx(0x0c, []int32{-70000}, 1), tensor.Vector[int32](-70000)},
		"float32": {idx(0x0d, []float32{0.1}, 1), tensor.Vector[float32](0.1)},
		"scalar":  {idx(0x0e, []float64{math.Pi}), tensor.Scalar(math.Pi)},
		"empty":   {idx(0x08, []uint8{}, 0, 28), tensor.Zeros(tensor.Uint8, 0, 28)},
		"long":    {idx(0x08, long, uint32(len(long))), tensor.Vector(long...)},
	} {
		for _, r := range filetest.Readers(c.content) {
			got, err := data.ReadIDX(r)
			filetest.OK(t, err)
			filetest.Same(t, name, got, c.want)
		}
	}
}

var badIDX = map[string][]byte{
	"it is empty":                     nil,
	"does not begin like one":         idx(0x0a, []uint8{1}, 1),
	"web page":                        []byte("<html>Not found</html>"),
	"it has 1 of the 78400000 bytes":  idx(0x08, []uint8{1}, 100_000, 28, 28),
	"it has 99999 of the 99999999":    idx(0x08, make([]uint8, 99_999), 99_999_999),
	"overflows the limit":             idx(0x08, []uint8{}, 1<<20, 1<<20, 1<<20, 1<<20),
	"65 axes is past the limit of 64": idx(0x08, []uint8{1}, slices.Repeat([]uint32{1}, 65)...),
	"goes on after the data":          idx(0x08, []uint8{1, 2}, 1),
}

func TestReadIDXRefusesBadFiles(t *testing.T) {
	for phrase, content := range badIDX {
		filetest.RefusedCheaply(t, content, phrase, readIDX)
	}
	whole := idx(0x0b, []int16{1, 2, 3, 4}, 2, 2)
	filetest.RefusesEveryCut(t, whole, readIDX)

	damaged := filetest.Gzip(whole)
	damaged[len(damaged)-6]++
	fsys := fstest.MapFS{
		"cut": {Data: whole[:15]}, "damaged": {Data: damaged}, "twice": {Data: filetest.Gzip(filetest.Gzip(whole))},
	}
	for name, phrase := range map[string]string{"cut": "3 of the 8 bytes", "damaged": "checksum", "twice": "gzipped twice"} {
		_, err := data.LoadIDX(fsys, name)
		filetest.Refused(t, err, name+": ", phrase)
	}
}

func FuzzReadIDX(f *testing.F) {
	f.Add(idx(0x0b, []int16{1, 2, 3, 4}, 2, 2))
	f.Add(filetest.Gzip(idx(0x0d, []float32{1, 2}, 2)))
	for _, content := range badIDX {
		f.Add(content[:min(len(content), 300)])
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		fromStream, streamErr := data.ReadIDX(bytes.NewBuffer(content))
		fromFile, fileErr := data.ReadIDX(bytes.NewReader(content))
		if (streamErr == nil) != (fileErr == nil) {
			t.Fatalf("a stream gives %v, but a file %v", streamErr, fileErr)
		}
		if fileErr == nil {
			filetest.Same(t, "from a stream", fromStream, fromFile)
		}
	})
}
