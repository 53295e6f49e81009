// Package conv computes convolution and pooling over images of [batch, channel, height, width].
//
// A convolution is a matrix product of the weights with the image's patches. The patches are laid out a tile at a time, in
// a buffer that stays in cache, so no copy of them all is ever made.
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

// keepsRows reports whether a row of the result is as long as one of the image, and as far from the next. A tap is then one
// run of the image itself, but for its edges.
func (g *Geometry) keepsRows() bool { return g.Stride == [2]int{1, 1} && g.Result[1] == g.Image[1] }

// A plan says how a convolution is cut into tiles, and how a tile's patches are laid out: a row for each channel and tap,
// and for each image and row of the result, pitch columns.
//
// The pitch is the result's width, or a little more. With the extra columns, which are computed and thrown away, every tap
// is one contiguous run of a padded copy of the image, and is moved by one copy instead of one for each row.
type plan struct {
	Geometry
	halo         [2]int // the extra rows and columns of that copy; zero when the pitch is exact
	period, hop  [2]int // taps a period apart lie a whole number of strides apart: the hop
	pitch        int
	images, rows int // in a full tile: several whole images, or some rows of one
}

// tileElements is how many patch elements fit the second-level cache of every processor that matters, with room to spare.
const tileElements = 40 << 10

// leastColumns keeps a product wide enough to pay for reading its weights.
const leastColumns = 192

func newPlan(g Geometry, exact bool) *plan {
	p := &plan{Geometry: g}
	halo := [2]int{(g.Reach(0) - 1) / g.Stride[0], (g.Reach(1) - 1) / g.Stride[1]}
	if !exact && !g.keepsRows() && halo[0] <= g.Result[0] && halo[1] <= g.Result[1]/3 {
		p.halo = halo
	}
	for axis, stride := range g.Stride {
		common := gcd(stride, g.Dilation[axis])
		p.period[axis], p.hop[axis] = stride/common, g.Dilation[axis]/common
	}
	p.pitch = g.Result[1] + p.halo[1]
	columns := max(tileElements/max(g.In*g.taps()+g.Out, 1), leastColumns)
	if p.images = 1; g.Result[0]*p.pitch < leastColumns {
		p.images = max(min(columns/(g.Result[0]*p.pitch), (g.Batch+1)/2), 1)
	}
	bands := ceilDiv(g.Result[0]*p.pitch, columns*3/2)
	p.rows = ceilDiv(g.Result[0], bands)
	return p
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// direct reports whether a tile's results lie in their tensor as a matrix, so that a product needs no copy of them.
func (p *plan) direct() bool { return p.images == 1 && p.pitch == p.Result[1] }

// A tile is some rows of the results of some images, in one group of channels.
type tile struct {
	group         int
	image, images int
	row, rows     int
}

// tasks returns the number of sets of tiles that touch no image or result in common.
func (p *plan) tasks() int { return ceilDiv(p.Batch, p.images) * p.Groups }

// eachTile calls f on the tiles of the tasks from lo to hi.
func (p *plan) eachTile(lo, hi int, f func(tile)) {
	for task := lo; task < hi; task++ {
		t := tile{group: task % p.Groups, image: task / p.Groups * p.images}
		t.images = min(p.images, p.Batch-t.image)
		for ; t.row < p.Result[0]; t.row += p.rows {
			t.rows = min(p.rows, p.Result[0]-t.row)
			f(t)
		}
	}
}

// grain returns how many tasks are worth a thread.
func (p *plan) grain() int {
	const threadWork = 1 << 17
	return 1 + threadWork/max(p.images*p.Result[0]*p.pitch, 1)/max(p.In*p.taps()*(p.Out+4), 1)
}
