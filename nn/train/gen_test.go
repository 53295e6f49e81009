package train_test

import "testing"

func TestGen(t *testing.T) { newJob(1).fit("testdata/format1.safetensors", 7) }
