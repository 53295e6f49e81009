// Package digits embeds 1,797 handwritten digits, from Optical Recognition of Handwritten Digits by E. Alpaydin and
// C. Kaynak (UCI Machine Learning Repository, 1998; CC BY 4.0).
package digits

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/csv"
	"strconv"

	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/tensor"
)

// Pixels is the size of an image, and Classes the count of digits.
const (
	Pixels  = 64
	Classes = 10
)

//go:embed digits.csv.gz
var file []byte

// Load returns the images, as Float32 [rows, Pixels] from 0 to 1, and their labels. A fixed fifth is held out for testing.
func Load() (training, test *data.Set, err error) {
	text, err := gzip.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, nil, err
	}
	rows, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	var (
		pixels []float32
		labels []int
	)
	for _, row := range rows {
		for i, cell := range row {
			switch value, err := strconv.Atoi(cell); {
			case err != nil:
				return nil, nil, err
			case i < Pixels:
				pixels = append(pixels, float32(value)/16)
			default:
				labels = append(labels, value)
			}
		}
	}
	all, err := data.NewSet(tensor.New(pixels, len(rows), Pixels), tensor.Vector(labels...))
	if err != nil {
		return nil, nil, err
	}
	training, test = all.Split(0.2, 1)
	return training, test, nil
}
