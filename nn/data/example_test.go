package data_test

import (
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleReadCSV() {
	file := "Pets of 2024\n\nWeight;Kind\n4,5;cat\n30;dog\n3,25;cat\n"
	table, err := data.ReadCSV(strings.NewReader(file), data.CSVOptions{})
	if err != nil {
		log.Fatal(err)
	}
	x, err := table.Features(tensor.Float32, data.Column{Name: "weight"})
	if err != nil {
		log.Fatal(err)
	}
	kind, err := table.LabelColumn("kind")
	if err != nil {
		log.Fatal(err)
	}
	y, err := table.Labels(kind)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Values[float32](x), tensor.Values[int](y), kind.Classes)
	// Output: [4.5 30 3.25] [0 1 0] [cat dog]
}

func ExampleSet_Batches() {
	set, err := data.NewSet(tensor.Zeros(tensor.Float32, 5, 3), tensor.Vector(0, 1, 0, 1, 1))
	if err != nil {
		log.Fatal(err)
	}
	for batch := range set.Batches(data.BatchOptions{Size: 2, Shuffle: true, Seed: 1, Epoch: 0}) {
		fmt.Println(batch[0].Shape(), batch[1].Shape())
	}
	// Output:
	// [2 3] [2]
	// [2 3] [2]
	// [1 3] [1]
}

func ExampleWriteCSV() {
	rows := [][]data.Cell{{data.Text("cat"), data.Number(0.75)}, {data.Text("=A1"), data.Number(-2)}}
	if err := data.WriteCSV(os.Stdout, []string{"label", "score"}, rows); err != nil {
		log.Fatal(err)
	}
	// Output:
	// label,score
	// cat,0.75
	// '=A1,-2
}
