package expvars_test

import (
	"encoding/json"
	"expvar"
	"fmt"
	"log"

	"github.com/gradtape/gradtape/counters"
	"github.com/gradtape/gradtape/counters/expvars"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func ExamplePublish() {
	expvars.Publish("gradtape")
	ops.Exp(tensor.Vector(1.0, 2))

	var served counters.Counts // what /debug/vars would show
	if err := json.Unmarshal([]byte(expvar.Get("gradtape").String()), &served); err != nil {
		log.Fatal(err)
	}
	fmt.Println(served.Ops["Exp"].Calls)
	// Output: 1
}
