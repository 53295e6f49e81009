// Package lossplot draws a training history. It stands apart so that only programs that plot link a plotting library.
package lossplot

import (
	"errors"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/gradtape/gradtape/nn/train"
)

// Save draws the plot that [New] returns in a file, whose extension gives the format: .png, .svg or .pdf, among others.
func Save(path string, history train.History) error {
	p, err := New(history)
	if err != nil {
		return err
	}
	return p.Save(16*vg.Centimeter, 10*vg.Centimeter, path)
}

// New returns a plot of the training and validation loss by epoch. A loss that is not finite is left out, and it is an
// error if there is no other.
func New(history train.History) (*plot.Plot, error) {
	var training, validation plotter.XYs
	for _, e := range history {
		training, validation = withLoss(training, e.Number, e.Training), withLoss(validation, e.Number, e.Validation)
	}
	if len(training)+len(validation) == 0 {
		return nil, errors.New("lossplot: the history has no loss to draw")
	}
	p := plot.New()
	p.X.Label.Text, p.Y.Label.Text = "epoch", "loss"
	p.X.Tick.Marker, p.Legend.Top = plot.TickerFunc(wholeTicks), true
	p.Legend.XOffs, p.Legend.YOffs, p.Legend.Padding = -vg.Points(12), -vg.Points(8), vg.Points(3)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 225}, color.Gray{Y: 225}
	p.Add(grid)
	err := errors.Join(
		addCurve(p, "training", training, color.RGBA{R: 0, G: 114, B: 178, A: 255}, draw.CircleGlyph{}),
		addCurve(p, "validation", validation, color.RGBA{R: 213, G: 94, B: 0, A: 255}, draw.BoxGlyph{}),
	)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		margin := (axis.Max - axis.Min) / 20
		axis.Min, axis.Max = axis.Min-margin, axis.Max+margin
	}
	return p, err
}

func withLoss(points plotter.XYs, epoch int, scores train.Scores) plotter.XYs {
	if loss, found := scores[train.Loss]; found && plotter.CheckFloats(loss) == nil {
		return append(points, plotter.XY{X: float64(epoch), Y: loss})
	}
	return points
}

func addCurve(p *plot.Plot, name string, points plotter.XYs, ink color.Color, glyph draw.GlyphDrawer) error {
	if len(points) == 0 {
		return nil
	}
	line, marks, err := plotter.NewLinePoints(points)
	if err != nil {
		return err
	}
	line.Color, line.Width, marks.Color, marks.Shape = ink, vg.Points(1.5), ink, glyph
	if len(points) > 60 { // the marks would run together
		marks.Radius = 0
	}
	p.Add(line, marks)
	p.Legend.Add(name, line, marks)
	return nil
}

// wholeTicks marks about ten round numbers of epochs.
func wholeTicks(low, high float64) []plot.Tick {
	step := 1
	for i := 0; (high-low)/float64(step) > 12; i++ {
		step = step * [...]int{4, 5, 4}[i%3] / 2 // 1, 2, 5, 10, ...
	}
	var ticks []plot.Tick
	for epoch := int(math.Ceil(low/float64(step))) * step; float64(epoch) <= high; epoch += step {
		ticks = append(ticks, plot.Tick{Value: float64(epoch), Label: strconv.Itoa(epoch)})
	}
	return ticks
}
