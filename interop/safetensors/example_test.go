package safetensors_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/gradtape/gradtape/interop/safetensors"
	"github.com/gradtape/gradtape/tensor"
)

func Example() {
	var file bytes.Buffer
	weights := map[string]*tensor.Tensor{"head.bias": tensor.Vector[float32](0.5, -1)}
	if err := safetensors.Write(&file, weights, map[string]string{"epoch": "3"}); err != nil {
		log.Fatal(err)
	}

	tensors, metadata, err := safetensors.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](tensors["head.bias"]), metadata["epoch"])
	// Output: [0.5 -1] 3
}
