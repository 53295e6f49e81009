package tensorio

import (
	"bytes"
	"fmt"
)

// A Format is a kind of file, worded to follow "it is".
type Format string

// The formats that a reader may want to tell from the rest.
const (
	Empty       Format = "empty"
	IDX         Format = "an IDX file, which data.ReadIDX reads"
	NPY         Format = "a .npy file, which npy.Read reads"
	Safetensors Format = "a safetensors file, which safetensors.Read reads"
	Zip         Format = "a zip archive, such as a .npz, .pt or .xlsx file"
	gzipped     Format = "gzipped twice"
	Pickle      Format = "a Python pickle"
)

var signatures = []struct {
	prefix string
	format Format
}{
	{"\x93NUMPY", NPY},
	{"PK\x03\x04", Zip}, {"PK\x05\x06", Zip},
	{"\x80\x02", Pickle}, {"\x80\x03", Pickle}, {"\x80\x04", Pickle}, {"\x80\x05", Pickle},
	{"\x00\x00\x08", IDX}, {"\x00\x00\x09", IDX}, {"\x00\x00\x0b", IDX},
	{"\x00\x00\x0c", IDX}, {"\x00\x00\x0d", IDX}, {"\x00\x00\x0e", IDX},
	{"\x1f\x8b\x08", gzipped},
	{"version https://git-lfs", "a Git LFS pointer; fetch the real file with git lfs pull"},
	{"<!DOCTYPE", "a web page, as a failed download leaves"},
	{"<!doctype", "a web page, as a failed download leaves"},
	{"<html", "a web page, as a failed download leaves"},
	{"\x89HDF", "an HDF5 file"},
	{"\xd0\xcf\x11\xe0", "an old Office file, such as .xls"},
}

// identify tells a file by its first bytes. It returns "" for a file that it does not know.
func identify(head []byte) Format {
	switch {
	case len(head) == 0:
		return Empty
	case len(head) > 8 && string(head[4:9]) == "\x00\x00\x00\x00{":
		return Safetensors // whose first bytes are a length, and may look like any signature
	}
	for _, known := range signatures {
		if bytes.HasPrefix(head, []byte(known.prefix)) {
			return known.format
		}
	}
	return ""
}

// Not returns the error for a file of format f that should have been another, which want names.
func (f Format) Not(want string) error {
	if f == "" {
		return fmt.Errorf("not %s: it does not begin like one", want)
	}
	return fmt.Errorf("not %s: it is %s", want, f)
}
