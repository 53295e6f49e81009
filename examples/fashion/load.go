package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/tensor"
)

const (
	side    = 28 // pixels
	classes = 10
)

const howToGet = `Install Debian's or Ubuntu's package:
	sudo apt-get install dataset-fashion-mnist
or download the four .gz files from https://github.com/zalandoresearch/fashion-mnist and give their directory with -data`

// load returns the images and labels of one part, "train" or "t10k".
func load(dir, part string) (*data.Set, error) {
	images, err := loadFile(dir, part+"-images-idx3-ubyte")
	if err != nil {
		return nil, err
	}
	labels, err := loadFile(dir, part+"-labels-idx1-ubyte")
	if err != nil {
		return nil, err
	}
	if labels.Rank() != 1 || !slices.Equal(images.Shape(), []int{labels.Size(), side, side}) {
		return nil, fmt.Errorf("%s: the %s images are %v and their labels are %v; want [count %d %[5]d] and [count]",
			dir, part, images.Shape(), labels.Shape(), side)
	}
	return data.NewSet(images, labels)
}

func loadFile(dir, name string) (*tensor.Tensor, error) {
	for _, suffix := range []string{".gz", ""} {
		if t, err := data.LoadIDX(os.DirFS(dir), name+suffix); !errors.Is(err, fs.ErrNotExist) {
			return t, err
		}
	}
	return nil, fmt.Errorf("%s has no %s.gz. %s", dir, name, howToGet)
}
