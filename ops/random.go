package ops

import (
	"math"
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// drawGrain is the fewest random numbers that are worth a thread.
const drawGrain = 1 << 12

// streamOf returns the stream that a key tensor names.
func streamOf(op string, key *tensor.Tensor) kernel.Key {
	if key.DType() != tensor.Int64 || !slices.Equal(engine.Dims(key), []int{2}) {
		panic(engine.Errorf(op, "the key is %v %v; want int64 [2], from Generator.Key", key.DType(), key.Shape()))
	}
	words := engine.Data[int64](key)
	return kernel.Key{uint64(words[0]), uint64(words[1])}
}

// Dropout sets each element of the float x to 0 with probability rate, and divides the others by 1 - rate. Like every
// random op, it is a pure function of its key, which comes from [tensor.Generator.Key]; so its gradient draws the same
// mask again instead of keeping it. It panics unless rate is from 0 to 1.
func Dropout(x, key *tensor.Tensor, rate float64) *tensor.Tensor {
	return engine.Apply(dropoutOp, attr.List{attr.Float("rate", rate)}, x, key)
}

var dropoutOp = &engine.Op{Name: "Dropout", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, stream, rate := c.In.At(0), streamOf("Dropout", c.In.At(1)), c.Attrs.Float("rate")
	switch {
	case !x.DType().IsFloat():
		panic(c.Errorf("want a float dtype, not %v", x.DType()))
	case !(0 <= rate && rate <= 1):
		panic(c.Errorf("the rate is %v; want a probability from 0 to 1", rate))
	case rate == 0:
		return engine.Same(c)
	case rate == 1:
		return engine.One(c.Zeros(x.DType(), engine.Dims(x)...))
	}
	y := c.NewLike(x)
	if x.DType() == tensor.Float32 {
		dropout(engine.Data[float32](y), engine.Data[float32](x), stream, rate)
	} else {
		dropout(engine.Data[float64](y), engine.Data[float64](x), stream, rate)
	}
	return engine.One(y)
}}

func dropout[E kernel.Float](dst, x []E, stream kernel.Key, rate float64) {
	const n = kernel.DropoutGroup
	kernel.Parallel((len(x)+n-1)/n, drawGrain, func(lo, hi int) {
		kernel.Dropout(dst[lo*n:], x[lo*n:min(hi*n, len(x))], stream, uint64(lo), rate)
	})
}

// RandomUniform returns a float tensor drawn evenly from [0, 1), as a pure function of a key from [tensor.Generator.Key].
func RandomUniform(key *tensor.Tensor, dtype tensor.DType, shape ...int) *tensor.Tensor {
	return sample(randomUniformOp, key, dtype, shape)
}

var randomUniformOp = sampler("RandomUniform", kernel.Key.Uniform, 1)

// RandomNormal returns a float tensor drawn from the standard normal distribution, as a pure function of a key from
// [tensor.Generator.Key].
func RandomNormal(key *tensor.Tensor, dtype tensor.DType, shape ...int) *tensor.Tensor {
	return sample(randomNormalOp, key, dtype, shape)
}

var randomNormalOp = sampler("RandomNormal", kernel.Key.Normal, math.Inf(1))

// RandomTruncatedNormal is [RandomNormal] without the values beyond ±2. Its standard deviation is about 0.88.
func RandomTruncatedNormal(key *tensor.Tensor, dtype tensor.DType, shape ...int) *tensor.Tensor {
	return sample(randomTruncatedNormalOp, key, dtype, shape)
}

var randomTruncatedNormalOp = sampler("RandomTruncatedNormal", kernel.Key.TruncatedNormal, 2)

func sample(op *engine.Op, key *tensor.Tensor, dtype tensor.DType, shape []int) *tensor.Tensor {
	return engine.Apply(op, attr.List{attr.DType("dtype", dtype), attr.Shape("shape", shape...)}, key)
}

// sampler returns an op that fills a tensor with draws, which stay below limit even once they are rounded.
func sampler(name string, draw func(kernel.Key, uint64) float64, limit float64) *engine.Op {
	return &engine.Op{Name: name, NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
		stream, dtype := streamOf(name, c.In.At(0)), c.Attrs.DType("dtype")
		if !dtype.IsFloat() {
			panic(c.Errorf("want a float dtype, not %v", dtype))
		}
		y := c.New(dtype, c.Attrs.Shape("shape")...)
		top := storage.Kind(dtype).Below(limit)
		kernel.Parallel(y.Size(), drawGrain, func(lo, hi int) {
			engine.Header(y).Generate(lo, hi, func(i int) float64 { return min(draw(stream, uint64(i)), top) })
		})
		return engine.One(y)
	}}
}

// RandomBernoulli returns bools of the shape of the float probabilities, each true with its own probability, as a pure
// function of a key from [tensor.Generator.Key]. It panics unless each probability is from 0 to 1.
func RandomBernoulli(probabilities, key *tensor.Tensor) *tensor.Tensor {
	return engine.Apply(randomBernoulliOp, nil, probabilities, key)
}

var randomBernoulliOp = chooser("RandomBernoulli", bernoulli[float32], bernoulli[float64])

func bernoulli[E kernel.Float](c engine.Call, stream kernel.Key) *tensor.Tensor {
	probabilities := c.In.At(0)
	y := c.New(tensor.Bool, engine.Dims(probabilities)...)
	outcomes := engine.Data[bool](y)
	for i, p := range engine.Data[E](probabilities) {
		if !(0 <= p && p <= 1) {
			panic(c.Errorf("the probability at position %d is %v; want one from 0 to 1", i, p))
		}
		outcomes[i] = stream.Uniform(uint64(i)) < float64(p)
	}
	return y
}

// RandomCategorical draws a class for each row of the float logits [..., classes], with the probabilities that Softmax
// gives, as a pure function of a key from [tensor.Generator.Key]. The result is Int64 [...]. A class whose logit is -Inf
// is never drawn. It panics if a row has a NaN, or no class that can be drawn.
func RandomCategorical(logits, key *tensor.Tensor) *tensor.Tensor {
	return engine.Apply(randomCategoricalOp, nil, logits, key)
}

var randomCategoricalOp = chooser("RandomCategorical", categorical[float32], categorical[float64])

func categorical[E kernel.Float](c engine.Call, stream kernel.Key) *tensor.Tensor {
	logits := c.In.At(0)
	if logits.Rank() == 0 || logits.Dim(-1) == 0 {
		panic(c.Errorf("the logits have shape %v; want [..., classes], with a class or more", logits.Shape()))
	}
	y := c.New(tensor.Int64, engine.Dims(logits)[:logits.Rank()-1]...)
	classes, weights := engine.Data[int64](y), make([]float64, logits.Dim(-1))
	for r := range classes {
		row := engine.Data[E](logits)[r*len(weights):][:len(weights)]
		top := kernel.Max(row)
		if top != top || math.IsInf(float64(top), -1) {
			panic(c.Errorf("row %d of the logits has a NaN, or is all -Inf", r))
		}
		for i, logit := range row {
			if weights[i] = float64(logit) - float64(top); logit == top {
				weights[i] = 0 // even if both are +Inf
			}
		}
		kernel.Exp(weights, weights)
		for i := 1; i < len(weights); i++ {
			weights[i] += weights[i-1]
		}
		// The point is in (0, total], so the first running sum to reach it belongs to a class with some weight.
		class, _ := slices.BinarySearch(weights, (1-stream.Uniform(uint64(r)))*weights[len(weights)-1])
		classes[r] = int64(class)
	}
	return y
}

// chooser returns an op that draws from a distribution whose float parameters are its first input. The key is its second.
func chooser(name string, single, double func(engine.Call, kernel.Key) *tensor.Tensor) *engine.Op {
	return &engine.Op{Name: name, NoDerivative: true, Widen: true, Kernel: func(c engine.Call) engine.Tensors {
		switch stream, dtype := streamOf(name, c.In.At(1)), c.In.At(0).DType(); dtype {
		case tensor.Float32:
			return engine.One(single(c, stream))
		case tensor.Float64:
			return engine.One(double(c, stream))
		default:
			panic(c.Errorf("want a float dtype, not %v", dtype))
		}
	}}
}

// RandomPermutation returns the Int64 vector of 0 to n-1 in a random order, as a pure function of a key from
// [tensor.Generator.Key]. It panics if n is negative.
func RandomPermutation(key *tensor.Tensor, n int) *tensor.Tensor {
	return engine.Apply(randomPermutationOp, attr.List{attr.Int("n", n)}, key)
}

var randomPermutationOp = &engine.Op{Name: "RandomPermutation", NoDerivative: true, Kernel: func(c engine.Call) engine.Tensors {
	stream, y := streamOf("RandomPermutation", c.In.At(0)), c.New(tensor.Int64, c.Attrs.Int("n"))
	order := engine.Data[int64](y)
	for i := range order { // Fisher and Yates's shuffle, filling as it goes
		j := stream.Index(uint64(i), i+1)
		order[i], order[j] = order[j], int64(i)
	}
	return engine.One(y)
}}
