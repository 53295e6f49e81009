// Serve answers HTTP requests with a digit classifier whose weights are embedded, so that the program is one file to deploy.
// A request is a JSON list of images, each 64 pixels from 0 to 1, and the answer has a digit and a probability for each.
//
//	go run ./examples/serve
//	curl -d @examples/serve/testdata/images.json localhost:8080/digits
//
// go generate trains the model again.
package main

//go:generate go run . -train weights.safetensors

import (
	"context"
	"embed"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/gradtape/gradtape/examples/internal/digits"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

const (
	weightsName = "weights.safetensors"
	maxRequest  = 1 << 20 // bytes
)

//go:embed weights.safetensors
var embedded embed.FS

func newNet() nn.Sequential {
	g := tensor.NewGenerator(1)
	return nn.Sequential{nn.NewLinear(g, digits.Pixels, 32), nn.Func(ops.Relu), nn.NewLinear(g, 32, digits.Classes)}
}

// learn trains the model, and saves its weights.
func learn(path string) error {
	training, _, err := digits.Load()
	if err != nil {
		return err
	}
	net := newNet()
	objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
		return nn.CrossEntropy(net.Forward(p, batch[0]), batch[1])
	}
	trainer := train.New(net, optim.New(nn.VariablesOf(net), optim.Adam{Rate: 0.005}), nil)
	if _, err := trainer.Fit(context.Background(), objective, training, train.FitOptions{Epochs: 30, BatchSize: 32}); err != nil {
		return err
	}
	return nn.VariablesOf(net).Save(path)
}

// A classifier serves any number of requests at once, with no lock: each has its own pass and its own scope.
type classifier struct {
	net  nn.Layer
	pool tensor.Pool
}

func load(fsys fs.FS) (*classifier, error) {
	c := &classifier{net: newNet()}
	return c, nn.VariablesOf(c.net).Load(fsys, weightsName)
}

type answer struct {
	Digit       int     `json:"digit"`
	Probability float64 `json:"probability"`
}

func (c *classifier) classify(images [][]float32) ([]answer, error) {
	for i, image := range images {
		if len(image) != digits.Pixels || slices.Min(image) < 0 || slices.Max(image) > 1 {
			return nil, fmt.Errorf("image %d is not %d pixels from 0 to 1", i, digits.Pixels)
		}
	}
	scope := c.pool.Begin()
	defer scope.End()
	x := tensor.New(slices.Concat(images...), len(images), digits.Pixels)
	logits := c.net.Forward(nn.NewPass(nn.PassOptions{Scope: scope}), x)
	probabilities, classes := ops.TopK(ops.Softmax(logits, -1), 1, -1)
	answers := make([]answer, len(images))
	for i := range answers {
		answers[i] = answer{int(classes.At(i, 0)), probabilities.At(i, 0)}
	}
	return answers, nil
}

func (c *classifier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var images [][]float32
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&images); err != nil {
		http.Error(w, "want a JSON list of images: "+err.Error(), http.StatusBadRequest)
		return
	}
	answers, err := c.classify(images)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(answers); err != nil {
		log.Print(err)
	}
}

func serve(address string) error {
	c, err := load(embedded)
	if err != nil {
		return err
	}
	http.Handle("POST /digits", c)
	log.Printf("serving http://%s/digits", address)
	return (&http.Server{Addr: address, ReadTimeout: 10 * time.Second}).ListenAndServe()
}

func main() {
	address := flag.String("address", "localhost:8080", "listen at this `host:port`")
	path := flag.String("train", "", "train the model and save it in this `file`, instead of serving")
	flag.Parse()
	if *path == "" {
		log.Fatal(serve(*address))
	}
	if err := learn(*path); err != nil {
		log.Fatal(err)
	}
}
