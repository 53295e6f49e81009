package data

import (
	"encoding/binary"
	"io"
	"io/fs"

	"github.com/gradtape/gradtape/internal/tensorio"
	"github.com/gradtape/gradtape/tensor"
)

var idxElements = map[byte]tensorio.Element{
	0x08: tensorio.Of(tensor.Uint8),
	0x09: tensorio.Int8,
	0x0b: tensorio.Int16,
	0x0c: tensorio.Of(tensor.Int32),
	0x0d: tensorio.Of(tensor.Float32),
	0x0e: tensorio.Of(tensor.Float64),
}

// ReadIDX reads a whole file in the IDX format of MNIST and its kin, gzipped or not. Images come as Uint8 of shape
// [count, height, width], and labels as Uint8 of shape [count]. Signed bytes and shorts are widened to Int32.
func ReadIDX(r io.Reader) (*tensor.Tensor, error) {
	src, err := tensorio.Open(r)
	if err != nil {
		return nil, err
	}
	if src.Format != tensorio.IDX {
		return nil, src.Format.Not("an IDX file")
	}
	magic, err := src.Bytes("the magic number", 4)
	if err != nil {
		return nil, err
	}
	header, err := src.Bytes("the sizes", 4*int(magic[3]))
	if err != nil {
		return nil, err
	}
	sizes := make([]uint64, magic[3])
	for i := range sizes {
		sizes[i] = uint64(binary.BigEndian.Uint32(header[4*i:]))
	}
	return src.LastTensor(idxElements[magic[2]], tensorio.BigEndian, sizes)
}

// LoadIDX is [ReadIDX] of a file, whose name it puts in any error.
func LoadIDX(fsys fs.FS, name string) (*tensor.Tensor, error) {
	return tensorio.Load(fsys, name, ReadIDX)
}
