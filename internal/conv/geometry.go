// Package conv computes convolution and pooling over images of [batch, channel, height, width].
//
// A convolution is a matrix product of the weights with the image's patches. The patches are laid out a tile at a time, in
// a buffer that stays in cache, so no copy of them all is ever made. Taps that lie above one another share their copy.
package conv

import "github.com/gradtape/gradtape/attr"

// Window says how a kernel moves over an image. Each pair is a height and a width.
type Window struct {
	Kernel, Stride, Padding, Dilation [2]int
}

// Reach returns the extent of the kernel along an axis.
func (w Window) Reach(axis int) int { return (w.Kernel[axis]-1)*w.Dilation[axis] + 1 }

// A Geometry describes a convolution from images to results. The weight is [Groups*Out, In, Kernel...].
type Geometry struct {
	Window
	Batch, Groups int
	In, Out       int // the channels of one group
	Image, Result [2]int
}

// NewGeometry returns the geometry of checked shapes and of the attributes stride, padding, dilation and groups.
func NewGeometry(images, weight, results []int, attrs attr.List) Geometry {
	groups := attrs.Int("groups")
	return Geometry{
		Window: NewWindow(weight, attrs), Batch: images[0], Groups: groups, In: weight[1], Out: weight[0] / groups,
		Image: [2]int(images[2:]), Result: [2]int(results[2:]),
	}
}

// NewWindow returns the window of a weight's shape and a convolution's attributes.
func NewWindow(weight []int, attrs attr.List) Window {
	return Window{[2]int(weight[2:]), [2]int(attrs.Ints("stride")), [2]int(attrs.Ints("padding")), [2]int(attrs.Ints("dilation"))}
}

// taps returns the number of weights that join two channels.
func (g *Geometry) taps() int { return g.Kernel[0] * g.Kernel[1] }

func ceilDiv(a, b int) int { return (a + b - 1) / b }
