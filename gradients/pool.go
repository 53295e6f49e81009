package gradients

import (
	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var poolRules = table{
	"MaxPool2D": each(indices, func(c *Context) *tensor.Tensor {
		return backward.MaxPool2DGrad(c.g(), c.Output(1), c.dims(0), c.Attrs())
	}),
	"MaxPool2DGrad": each(indices, func(c *Context) *tensor.Tensor {
		return ops.Reshape(ops.TakeAlongAxis(byChannel(c.g()), byChannel(c.Input(1)), 1), c.dims(0)...)
	}, nil),
}

// byChannel returns images as a matrix with a row for each channel of each.
func byChannel(images *tensor.Tensor) *tensor.Tensor {
	return ops.Reshape(images, images.Dim(0)*images.Dim(1), images.Dim(2)*images.Dim(3))
}
