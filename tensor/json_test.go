package tensor_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/tensor"
)

func TestMarshalJSON(t *testing.T) {
	for want, value := range map[string]json.Marshaler{
		"[[0,1,2],[3,4,5]]":     count(2, 3),
		"[[],[]]":               count(2, 0),
		"[9007199254740993]":    tensor.Vector[int64](1<<53 + 1),
		"[true,false]":          tensor.Vector(true, false),
		"0.1":                   tensor.Scalar[float32](0.1),
		"[0.30000000000001,-0]": tensor.Vector(0.30000000000001, math.Copysign(0, -1)),
		"[1.5]":                 tensor.Full(tensor.Float16, 1.5, 1),
		"[1e+30]":               tensor.NewVariable(tensor.Vector(1e30)),
		"null":                  (*tensor.Tensor)(nil),
	} {
		if got, err := json.Marshal(value); string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestMarshalJSONRefusals(t *testing.T) {
	scope := new(tensor.Pool).Begin()
	ended := scope.Enter(tensor.Vector(1.0, 2))
	scope.End()
	for want, value := range map[string]json.Marshaler{
		"JSON has no NaN":                    tensor.Vector(1, math.NaN()),
		"JSON has no -Inf":                   tensor.Scalar(math.Inf(-1)),
		"JSON has no complex numbers":        tensor.Scalar(1i),
		"MarshalJSON: the tensor belongs to": ended,
		"the variable is nil or zero":        new(tensor.Variable),
	} {
		if _, err := json.Marshal(value); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v; want %q", err, want)
		}
	}
}
