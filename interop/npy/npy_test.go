package npy_test

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/internal/tensorio/filetest"
	"github.com/gradtape/gradtape/interop/npy"
	"github.com/gradtape/gradtape/tensor"
)

type named = map[string]*tensor.Tensor

var testdata = os.DirFS("testdata")

func file(header, data string) []byte {
	return append(binary.LittleEndian.AppendUint16([]byte("\x93NUMPY\x01\x00"), uint16(len(header))), header+data...)
}

func dict(descr, shape string) string {
	return fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s}\n", descr, shape)
}

// archive returns a zip file whose members all hold content.
func archive(t testing.TB, content []byte, names ...string) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	for _, name := range names {
		w, err := z.CreateHeader(&zip.FileHeader{Name: name})
		filetest.OK(t, err)
		w.Write(content) // fails for a directory
	}
	filetest.OK(t, z.Close())
	return b.Bytes()
}

func read(r io.Reader) error {
	_, err := npy.Read(r)
	return err
}

func readNPZ(r io.Reader) error {
	_, err := npy.ReadNPZ(r)
	return err
}

func TestReadsWhatNumPyWrote(t *testing.T) {
	samples := filetest.Samples(tensor.BFloat16)
	for name, want := range map[string]named{
		"stored": samples, "compressed": samples, "fortran": samples, "big-endian": samples,
		"widened": filetest.Extremes(), "widened-big-endian": filetest.Extremes(),
	} {
		t.Run(name, func(t *testing.T) {
			for _, r := range filetest.Readers(filetest.Fixture(t, name+".npz")) {
				got, err := npy.ReadNPZ(r)
				filetest.OK(t, err)
				filetest.AllSame(t, got, want)
			}
		})
	}
	for _, name := range []string{"version1.npy", "version2.npy", "version3.npy"} {
		got, err := npy.Load(testdata, name)
		filetest.OK(t, err)
		filetest.Same(t, name, got, samples["float32"])
	}
}

func TestWritesWhatNumPyReads(t *testing.T) {
	dir, want := t.TempDir(), filetest.Samples(tensor.BFloat16)
	filetest.OK(t, npy.SaveNPZ(filepath.Join(dir, "ours.npz"), want))
	filetest.CheckInPython(t, dir)
	got, err := npy.LoadNPZ(os.DirFS(dir), "ours.npz")
	filetest.OK(t, err)
	filetest.AllSame(t, got, want)

	numpy, err := zip.OpenReader("testdata/stored.npz")
	filetest.OK(t, err)
	defer numpy.Close()
	for _, member := range numpy.File {
		path := filepath.Join(dir, member.Name)
		filetest.OK(t, npy.Save(path, want[strings.TrimSuffix(member.Name, ".npy")]))
		ours, err := os.ReadFile(path)
		filetest.OK(t, err)
		r, err := member.Open()
		filetest.OK(t, err)
		if theirs, err := io.ReadAll(r); err != nil || !bytes.Equal(ours, theirs) {
			t.Errorf("%s: got %q, but NumPy wrote %q (%v)", member.Name, ours, theirs, err)
		}
	}
}

func TestReadsTheHeadersOfOtherWriters(t *testing.T) {
	for _, header := range []string{
		`{"shape":(1,2),"fortran_order":False,"descr":"u1"}`,
		"{ 'fortran_order' : True ,\n u'descr' : u'=u1' , 'shape' : ( 1L , 2L , ) , }   \n",
		dict("<u1", "(1, 2)") + strings.Repeat(" ", 65000),
	} {
		got, err := npy.Read(bytes.NewReader(file(header, "\x01\x02")))
		filetest.OK(t, err)
		filetest.Same(t, header, got, tensor.New([]uint8{1, 2}, 1, 2))
	}
}

func TestRefusesArraysOfOtherThings(t *testing.T) {
	for name, phrase := range map[string]string{
		"objects": "pickled Python objects", "text": "holds text", "dates": "holds dates", "records": "structured",
		"long": "astype", "huge": "9223372036854775808", "absent": `the archive has ["dates" "fine"`,
	} {
		_, err := npy.LoadNPZ(testdata, "refused.npz", name)
		filetest.Refused(t, err, "refused.npz", name, phrase)
	}
	got, err := npy.LoadNPZ(testdata, "refused.npz", "fine")
	filetest.OK(t, err)
	filetest.AllSame(t, got, named{"fine": tensor.Scalar(2.5)})
}

var badFiles = []struct {
	content []byte
	phrase  string
}{
	{nil, "it is empty"},
	{[]byte("1,2,3\n"), "not a .npy file"},
	{[]byte("PK\x03\x04"), "ReadNPZ"},
	{[]byte("\x93NUMPY\x04\x00"), "version 4.0"},
	{[]byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"), "4294967295 bytes is past the limit of 65535"},
	{file(dict("<f8", "(100000000,)"), "abc"), "it has 3 of the 800000000 bytes"},
	{file(dict("<f8", "(1099511627776,)"), ""), "past the limit of"},
	{file(dict("<f8", "(65536, 65536, 65536, 65536)"), ""), "overflows the limit"},
	{file(dict("|u1", "("+strings.Repeat("1,", 65)+")"), "a"), "65 axes is past the limit of 64"},
	{file(dict("|u1", "(-1,)"), ""), "not a tuple of sizes"},
	{file(dict("|u1", "(1,)"), "ab"), "goes on after the data"},
	{file(dict("", "()"), "a"), "not supported"},
	{file(dict("|u1", "True"), "a"), "want a dictionary"},
	{file(dict("|u1", "(), 'more': True"), "a"), "want a dictionary"},
	{file("{'descr': '|u1' 'fortran_order': False, 'shape': ()}", "a"), "want a dictionary"},
	{file("{'descr': '|u1', 'shape': ()}", "a"), "want a dictionary"},
	{file("{print(1)}", ""), "want a dictionary"},
}

func TestRefusesBadFiles(t *testing.T) {
	for _, bad := range badFiles {
		filetest.RefusedCheaply(t, bad.content, bad.phrase, read)
	}
	filetest.RefusesEveryCut(t, filetest.Fixture(t, "version2.npy"), read)
}

func TestArchives(t *testing.T) {
	array := file(dict("|u1", "(5,)"), "hello")
	got, err := npy.ReadNPZ(bytes.NewReader(archive(t, array, "d/", "d/é.npy", "__MACOSX/._é.npy")))
	filetest.OK(t, err)
	filetest.AllSame(t, got, named{"d/é": tensor.Vector([]byte("hello")...)})

	whole := archive(t, array, "a.npy")
	oversized := bytes.Clone(whole)
	oversized[bytes.Index(whole, []byte("PK\x01\x02"))+23] = 0x7f // the top byte of the compressed size
	for phrase, content := range map[string][]byte{
		"npy.Read":          array,
		"two arrays":        archive(t, array, "a.npy", "a.npy"),
		"torch.save":        archive(t, nil, "model/data.pkl"),
		"checksum":          bytes.Replace(whole, []byte("hello"), []byte("jello"), 1),
		"larger than it is": oversized,
		"cut off":           archive(t, badFiles[5].content, "a.npy"),
	} {
		filetest.RefusedCheaply(t, content, phrase, readNPZ)
	}
	filetest.RefusesEveryCut(t, whole, readNPZ)
}

func TestRefusesToWrite(t *testing.T) {
	var b bytes.Buffer
	fine := tensor.Zeros(tensor.Float32, 2000)
	filetest.Refused(t, npy.Write(&b, nil), "is nil")
	filetest.Refused(t, npy.WriteNPZ(&b, named{"a": fine, "b": tensor.Ones(tensor.BFloat16)}), `"b"`, "no bfloat16")
	filetest.Refused(t, npy.WriteNPZ(&b, named{"\xff": fine}), "not UTF-8")
	if b.Len() > 0 {
		t.Errorf("wrote %q", b.Bytes())
	}
	filetest.ReportsEveryFailedWrite(t, func(w io.Writer) error { return npy.Write(w, fine) })
	filetest.ReportsEveryFailedWrite(t, func(w io.Writer) error { return npy.WriteNPZ(w, named{"a": fine, "b": fine}) })
}

// FuzzRead checks that whatever is read can be written and read again.
func FuzzRead(f *testing.F) {
	f.Add(filetest.Fixture(f, "version3.npy"))
	f.Add(file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 2)}", "12345678"))
	for _, bad := range badFiles {
		f.Add(bad.content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		first, err := npy.Read(bytes.NewBuffer(content))
		if err != nil {
			return
		}
		var b bytes.Buffer
		filetest.OK(t, npy.Write(&b, first))
		again, err := npy.Read(&b)
		filetest.OK(t, err)
		filetest.Same(t, "read again", again, first)
	})
}

func FuzzReadNPZ(f *testing.F) {
	f.Add(filetest.Fixture(f, "widened.npz"))
	f.Add(archive(f, file(dict("|u1", "(2,)"), "ab"), "a.npy", "b"))
	f.Fuzz(func(t *testing.T, content []byte) {
		first, err := npy.ReadNPZ(bytes.NewReader(content))
		var b bytes.Buffer
		if err != nil || npy.WriteNPZ(&b, first) != nil {
			return
		}
		again, err := npy.ReadNPZ(&b)
		filetest.OK(t, err)
		filetest.AllSame(t, again, first)
	})
}
