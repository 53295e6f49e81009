package safetensors_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/internal/tensorio/filetest"
	"github.com/gradtape/gradtape/interop/safetensors"
	"github.com/gradtape/gradtape/tensor"
)

type named = map[string]*tensor.Tensor

var (
	testdata = os.DirFS("testdata")
	note     = map[string]string{"note": "café <1>"}
)

func file(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+data...)
}

// one returns a header of one tensor.
func one(dtype, shape, offsets string) string {
	return fmt.Sprintf(`{"w":{"dtype":%q,"shape":%s,"data_offsets":%s}}`, dtype, shape, offsets)
}

func read(r io.Reader) error {
	_, _, err := safetensors.Read(r)
	return err
}

func TestReadsWhatPythonWrote(t *testing.T) {
	for _, r := range filetest.Readers(filetest.Fixture(t, "dtypes.safetensors")) {
		got, metadata, err := safetensors.Read(r)
		filetest.OK(t, err)
		filetest.AllSame(t, got, filetest.Samples(tensor.Complex128))
		if !maps.Equal(metadata, note) {
			t.Errorf("got the metadata %q", metadata)
		}
	}
}

func TestWidens(t *testing.T) {
	got, _, err := safetensors.Load(testdata, "widened.safetensors")
	filetest.OK(t, err)
	for name, want := range filetest.Extremes() {
		filetest.Same(t, name, got[name], want)
	}
	for _, name := range []string{"e4m3", "e5m2"} {
		want := tensor.Values[float64](got[name+" as float32"])
		for bits, v := range tensor.Values[float64](got[name]) {
			if math.Float64bits(v) != math.Float64bits(want[bits]) && !(math.IsNaN(v) && math.IsNaN(want[bits])) {
				t.Errorf("%s %#x: got %v, want %v", name, bits, v, want[bits])
			}
		}
	}
}

func TestWritesWhatPythonReads(t *testing.T) {
	dir := t.TempDir()
	path, want := filepath.Join(dir, "ours.safetensors"), filetest.Samples(tensor.Complex128)
	filetest.OK(t, safetensors.Save(path, want, note))
	filetest.CheckInPython(t, dir)

	ours, err := os.ReadFile(path)
	filetest.OK(t, err)
	got, metadata, err := safetensors.Read(bytes.NewReader(ours))
	filetest.OK(t, err)
	filetest.AllSame(t, got, want)
	data := func(file []byte) []byte { return file[8+binary.LittleEndian.Uint64(file):] }
	if !maps.Equal(metadata, note) || ours[0]%8 != 0 || !bytes.Equal(data(ours), data(filetest.Fixture(t, "dtypes.safetensors"))) {
		t.Errorf("the metadata, the alignment or the layout differs from Python's: %q", ours)
	}
}

func TestAcceptsWhatTheFormatAllows(t *testing.T) {
	w := named{"w": tensor.Vector[uint8](7)}
	header := one("U8", "[1]", "[0,1]")
	padded := func(length int) []byte { return file(header+strings.Repeat(" ", length-len(header)), "\x07") }
	for name, c := range map[string]struct {
		content []byte
		want    named
	}{
		"no tensors":         {file("{}", ""), named{}},
		"null metadata":      {file(`{"__metadata__":null}`, ""), named{}},
		"white space":        {file(" \n"+one("U8", "[ 1 ]", "[0, 1]")+"\n", "\x07"), w},
		"an unknown field":   {file(one("U8", `[1],"more":[1]`, "[0,1]"), "\x07"), w},
		"a field like dtype": {file(one("U8", `[1],"DType":"I8"`, "[0,1]"), "\x07"), w},
		"a bool of 255":      {file(one("BOOL", "[]", "[0,1]"), "\xff"), named{"w": tensor.Scalar(true)}},
		"64 axes": {
			file(one("U8", "[1"+strings.Repeat(",1", 63)+"]", "[0,1]"), "\x01"),
			named{"w": tensor.Ones(tensor.Uint8, ones(64)...)},
		},
		"a length like gzip":     {padded(0x088b1f), w},
		"a length like a pickle": {padded(0x0280), w},
		"a length like IDX":      {padded(0x080000), w},
	} {
		t.Run(name, func(t *testing.T) {
			got, _, err := safetensors.Read(bytes.NewReader(c.content))
			filetest.OK(t, err)
			filetest.AllSame(t, got, c.want)
		})
	}
}

func ones(n int) []int { return tensor.Values[int](tensor.Ones(tensor.Int64, n)) }

var badFiles = []struct {
	content []byte
	phrase  string
}{
	{nil, "it is empty"},
	{[]byte("height,weight\n1,2\n"), "not a safetensors file"},
	{[]byte("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
	{[]byte("<!DOCTYPE html><html>"), "web page"},
	{[]byte("\x93NUMPY\x01\x00"), "npy.Read"},
	{append(binary.LittleEndian.AppendUint64(nil, 100_000_001), '{'), "limit of 100000000"},
	{append(binary.LittleEndian.AppendUint64(nil, 100_000_000), '{'), "1 of the 100000000 bytes of the header"},
	{file(one("F64", "[100000000]", "[0,800000000]"), "abc"), `"w": the file is cut off: it has 3 of the 800000000 bytes`},
	{file(one("U8", "[1099511627776]", "[0,1099511627776]"), ""), "past the limit of"},
	{file(one("U8", "[65536,65536,65536,65536]", "[0,0]"), ""), "overflows the limit"},
	{file(one("U8", "[1"+strings.Repeat(",1", 64)+"]", "[0,1]"), "a"), "limit of 64 axes"},
	{file(one("U8", "[-1]", "[0,1]"), "a"), "-1 is not a size"},
	{file(one("U8", "[null]", "[0,0]"), ""), "null is not a size"},
	{file(one("U8", "3", "[0,3]"), "abc"), "not a list"},
	{file(one("U8", "[1]", "[0]"), "a"), "two data_offsets"},
	{file(one("F32", "[1]", "[0,1]"), "a"), "takes 4 bytes"},
	{file(one("U8", "[1]", "[18446744073709551615,0]"), "a"), "takes 1 bytes"},
	{file(one("U8", "[1]", "[1,2]"), "ab"), "no gap"},
	{file(one("U8", "[1]", "[0,1]"), "ab"), "goes on after the data"},
	{file(one("F4", "[2]", "[0,1]"), "a"), `dtype "F4" is not supported`},
	{file(one("U64", "[]", "[0,8]"), strings.Repeat("\xff", 8)), "18446744073709551615"},
	{file(one("U8", "[1]", `[0,1]},"v":{"dtype":"U8","shape":[1],"data_offsets":[0,1]`), "a"), "no overlap"},
	{file(one("U8", "[1]", `[0,1]},"w":{"dtype":"U8","shape":[1],"data_offsets":[1,2]`), "ab"), "stands twice"},
	{file(`{"__metadata__":{"step":3}}`, ""), "map of strings"},
	{file(`{"__metadata__":{"step":null}}`, ""), `"step": it is not a string`},
	{file(`{"__metadata__":{"step":"1","step":"2"}}`, ""), `"step": the name stands twice`},
	{file(one("U8", `[1],"dtype":"I8"`, "[0,1]"), "a"), `"w": "dtype": the name stands twice`},
	{file(`{"w":{"DTYPE":"U8","shape":[1],"data_offsets":[0,1]}}`, "a"), "want a dtype"},
	{file(`{"w":null}`, ""), `"w": it is null`},
	{file("{\"\xff\":1}", ""), "not UTF-8"},
	{file("[]", ""), "not a JSON object"},
	{file("{,}", ""), "invalid character"},
	{file("{", ""), "does not end"},
	{file("{}{}", ""), "goes on after its JSON"},
}

func TestRefusesBadFiles(t *testing.T) {
	for _, bad := range badFiles {
		filetest.RefusedCheaply(t, bad.content, bad.phrase, read)
	}
	filetest.RefusesEveryCut(t, file(one("F32", "[2]", "[0,8]"), "12345678"), read)
}

func TestLoadNamesTheFile(t *testing.T) {
	for _, name := range []string{"zip.pt", "legacy.pt"} {
		_, _, err := safetensors.Load(testdata, name)
		filetest.Refused(t, err, name, "pickle", "save_file", "weights_only=True")
	}
	for name, phrase := range map[string]string{"/abs/w": "os.DirFS", ".": "is a directory", "absent": "absent"} {
		_, _, err := safetensors.Load(testdata, name)
		filetest.Refused(t, err, phrase)
	}
}

func TestARefusedSaveLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, old := filepath.Join(dir, "w"), named{"w": tensor.Scalar(1)}
	filetest.OK(t, safetensors.Save(path, old, nil))
	scope := new(tensor.Pool).Begin()
	stale := scope.Enter(tensor.Scalar(1))
	scope.End()
	for phrase, tensors := range map[string]named{
		"is nil": {"w": nil}, "has ended": {"w": stale}, "no complex128": {"w": tensor.Scalar(1i)},
		"keeps this name": {"__metadata__": old["w"]}, "not UTF-8": {"\xff": old["w"]},
	} {
		filetest.Refused(t, safetensors.Save(path, tensors, nil), path, phrase)
	}
	filetest.Refused(t, safetensors.Save(path, nil, map[string]string{"state": "\xff"}), `metadata "state" is not UTF-8`)
	got, _, err := safetensors.Load(os.DirFS(dir), "w")
	filetest.OK(t, err)
	filetest.AllSame(t, got, old)
	filetest.ReportsEveryFailedWrite(t, func(w io.Writer) error { return safetensors.Write(w, old, note) })
}

// FuzzRead checks that whatever is read can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add(filetest.Fixture(f, "dtypes.safetensors"))
	f.Add(filetest.Gzip(file(one("I16", "[1,2]", "[0,4]"), "abcd")))
	f.Add(file(one("F8_E4M3", "[1]", `[0,1]},"__metadata__":{"a":"b"`), "a"))
	for _, bad := range badFiles {
		f.Add(bad.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		tensors, metadata, err := safetensors.Read(bytes.NewBuffer(content))
		if sized := read(bytes.NewReader(content)); (sized == nil) != (err == nil) {
			t.Fatalf("a stream gives %v, but a file %v", err, sized)
		}
		if err != nil {
			return
		}
		var b bytes.Buffer
		filetest.OK(t, safetensors.Write(&b, tensors, metadata))
		again, metadataAgain, err := safetensors.Read(&b)
		filetest.OK(t, err)
		filetest.AllSame(t, again, tensors)
		if !maps.Equal(metadataAgain, metadata) {
			t.Errorf("the metadata %q came back as %q", metadata, metadataAgain)
		}
	})
}
