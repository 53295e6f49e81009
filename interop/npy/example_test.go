package npy_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/gradtape/gradtape/interop/npy"
	"github.com/gradtape/gradtape/tensor"
)

func Example() {
	var file bytes.Buffer
	if err := npy.Write(&file, tensor.Eye(tensor.Float32, 2)); err != nil {
		log.Fatal(err)
	}

	t, err := npy.Read(&file)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.DType(), t.Shape(), tensor.Values[float32](t))
	// Output: float32 [2 2] [1 0 0 1]
}

func ExampleLoadNPZ() {
	arrays, err := npy.LoadNPZ(os.DirFS("testdata"), "compressed.npz", "vector", "scalar")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[int](arrays["vector"]), arrays["scalar"].Item())
	// Output: [1 2 3] 2.5
}
