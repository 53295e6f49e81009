package data

import (
	"errors"
	"fmt"
	"math"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// Features returns columns as a matrix of Float32 or Float64, with a row for each of the table's. A column of numbers
// gives one feature. A column of labels gives one for each class, which is 1 for the cell's class and 0 for the others.
// A missing or bad cell is an error that names its line and column, unless the column has a Fill.
func (t *Table) Features(dtype tensor.DType, columns ...Column) (*tensor.Tensor, error) {
	if len(columns) == 0 {
		return nil, t.errorf("no column is named as a feature")
	}
	switch dtype {
	case tensor.Float32:
		return features[float32](t, columns, math.MaxFloat32)
	case tensor.Float64:
		return features[float64](t, columns, math.MaxFloat64)
	}
	return nil, fmt.Errorf("features are float32 or float64, not %v", dtype)
}

func features[E float32 | float64](t *Table, columns []Column, greatest float64) (*tensor.Tensor, error) {
	starts, width := make([]int, len(columns)), 0
	for i, c := range columns {
		starts[i], width = width, width+c.Width()
	}
	shape, err := storage.NewShape([]int{t.Len(), width})
	if err != nil {
		return nil, t.errorf("the features: %w", err)
	}
	result := engine.Tensor(storage.New(storage.KindOf[E](), shape, nil))
	matrix := engine.Data[E](result)
	var overflow error
	err = t.decode(columns, func(row, column int, x float64) {
		switch at := row*width + starts[column]; {
		case len(columns[column].Classes) > 0:
			matrix[at+int(x)] = 1
		case math.Abs(x) <= greatest:
			matrix[at] = E(x)
		case overflow == nil:
			overflow = t.errorf("line %d, column %q: %g is too large for float32", t.rows[row].line, columns[column].Name, x)
		}
	})
	if err = errors.Join(overflow, err); err != nil {
		return nil, err
	}
	return result, nil
}

// Labels returns the position in c.Classes of each row's label, as an Int64 vector for a cross-entropy.
// A missing or unknown label is an error that names its line and column, unless the column has a Fill.
func (t *Table) Labels(c Column) (*tensor.Tensor, error) {
	if len(c.Classes) == 0 {
		return nil, t.errorf("column %q is described as numbers; Table.LabelColumn describes it as labels", c.Name)
	}
	labels := make([]int64, t.Len())
	if err := t.decode([]Column{c}, func(row, _ int, class float64) { labels[row] = int64(class) }); err != nil {
		return nil, err
	}
	return tensor.Vector(labels...), nil
}

// Complete returns the table without the rows that have a missing or bad cell in one of the columns, where that has no
// Fill. It is an error if no row is left.
func (t *Table) Complete(columns ...Column) (*Table, error) {
	decoders, err := t.decoders(columns)
	if err != nil {
		return nil, err
	}
	complete := *t
	complete.rows = nil
	var first error
rows:
	for _, r := range t.rows {
		for _, d := range decoders {
			switch _, fault := d.decode(&r); {
			case fault == ambiguous:
				return nil, t.explain(fault, &r, d)
			case fault != none:
				if first == nil {
					first = t.explain(fault, &r, d)
				}
				continue rows
			}
		}
		complete.rows = append(complete.rows, r)
	}
	if len(complete.rows) == 0 {
		return nil, fmt.Errorf("%w; no row is complete", first)
	}
	return &complete, nil
}

// decode gives put each cell of the columns as a number, or as the position of its class.
func (t *Table) decode(columns []Column, put func(row, column int, x float64)) error {
	decoders, err := t.decoders(columns)
	if err != nil {
		return err
	}
	for row := range t.rows {
		for column, d := range decoders {
			x, fault := d.decode(&t.rows[row])
			if fault != none {
				return t.explain(fault, &t.rows[row], d)
			}
			put(row, column, x)
		}
	}
	return nil
}

// A decoder is a Column that has been found in a table.
type decoder struct {
	Column
	field   *field
	classes map[string]int // by spelling
	folded  map[string]int // by what spellings share; -1 where classes share it
	fill    float64
}

func (t *Table) decoders(columns []Column) ([]*decoder, error) {
	decoders := make([]*decoder, len(columns))
	for i, c := range columns {
		f, err := t.find(c.Name)
		if err != nil {
			return nil, err
		}
		d := &decoder{Column: c, field: f, classes: map[string]int{}, folded: map[string]int{}}
		for position, class := range c.Classes {
			d.classes[class] = position
			if _, shared := d.folded[fold(class)]; shared {
				position = -1
			}
			d.folded[fold(class)] = position
		}
		var fault fault
		if d.fill, fault = d.parse(c.Fill, &field{decimal: '.'}); c.Fill != "" && fault != none {
			return nil, fmt.Errorf("column %q cannot hold its Fill, %q", c.Name, c.Fill)
		}
		decoders[i] = d
	}
	return decoders, nil
}

// A fault is why a cell cannot be read. An ambiguous cell is never dropped or filled, for it has a value.
type fault int

const (
	none fault = iota
	bad
	ambiguous
)

func (d *decoder) decode(r *record) (float64, fault) {
	x, fault := d.parse(r.cell(d.field.position), d.field)
	if fault == bad && d.Fill != "" {
		return d.fill, none
	}
	return x, fault
}

func (d *decoder) parse(cell string, f *field) (float64, fault) {
	if len(d.Classes) > 0 {
		return d.class(cell, f)
	}
	switch x, ok, isAmbiguous := f.number(cell); {
	case isAmbiguous:
		return 0, ambiguous
	case ok:
		return x, none
	}
	return 0, bad
}

// class looks for a label as it stands, then as LabelColumn spells it, and then in any spelling.
func (d *decoder) class(cell string, f *field) (float64, fault) {
	position, ok := d.classes[cell]
	if !ok {
		label := f.label(cell)
		if position, ok = d.classes[label]; !ok {
			position, ok = d.folded[fold(label)]
		}
	}
	if !ok || position < 0 {
		return 0, bad
	}
	return float64(position), none
}

func (t *Table) explain(fault fault, r *record, d *decoder) error {
	cell := r.cell(d.field.position)
	_, withOtherMark := parseNumber(cell, d.field.otherMark())
	var cause string
	switch {
	case fault == ambiguous:
		cause = fmt.Sprintf("the mark in %.40q could set apart decimals or thousands; set Decimal to say which", cell)
	case cell == "":
		cause = "the value is missing"
	case isMissing(cell):
		cause = fmt.Sprintf("the value is missing (%q)", cell)
	case len(d.Classes) > 0:
		cause = fmt.Sprintf("%.40q is none of the classes %s", cell, quoteSome(d.Classes, 10))
	case withOtherMark:
		cause = fmt.Sprintf("%.40q is not a number with the decimal mark %q", cell, d.field.decimal)
	default:
		cause = fmt.Sprintf("%.40q is not a number", cell)
	}
	if t.hasHeader && r.line == t.top+1 && t.mayBeUnits(r) {
		cause += "; if the line gives units or more names, keep one line of names only"
	}
	return t.errorf("line %d, column %q: %s", r.line, d.field.name, cause)
}

// mayBeUnits reports whether a row has no number in any of several columns of numbers.
func (t *Table) mayBeUnits(r *record) bool {
	columns := 0
	for _, f := range t.fields {
		if looksNumeric(r.cell(f.position)) {
			return false
		}
		if f.numeric() {
			columns++
		}
	}
	return columns > 1
}
