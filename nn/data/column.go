package data

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// A Column says how to turn a column of a [Table] into numbers. Save it with a model, as JSON, and a later file gives the
// same features whatever the order of its columns and whichever labels it happens to hold.
type Column struct {
	Name    string   `json:"name"`
	Classes []string `json:"classes,omitempty"` // the labels that it may hold; none for a column of numbers
	Fill    string   `json:"fill,omitempty"`    // what takes the place of a missing or bad cell; "" makes that an error
}

// Width returns the number of features that the column gives: one for a number, and one for each class.
func (c Column) Width() int { return max(len(c.Classes), 1) }

// Column describes a column as numbers if at least half of its values look like numbers, and otherwise as
// [Table.LabelColumn] does.
func (t *Table) Column(name string) (Column, error) {
	f, err := t.find(name)
	if err != nil {
		return Column{}, err
	}
	if f.numeric() {
		return Column{Name: f.name}, nil
	}
	return t.LabelColumn(name)
}

// LabelColumn describes a column as labels, even if they are numbers. Its classes are its different values, sorted.
// Among words, only an empty cell is missing, so "NA" and "None" can be classes.
//
// Labels of three characters or more that differ only in letter case, spacing or a final full stop are one class, under
// its commonest spelling. To keep them apart, list the Classes yourself.
func (t *Table) LabelColumn(name string) (Column, error) {
	f, err := t.find(name)
	if err != nil {
		return Column{}, err
	}
	if f.tally == (tally{}) {
		return Column{}, t.errorf("column %q has no values", f.name)
	}
	counts := map[string]int{}
	for _, r := range t.rows {
		if cell := r.cell(f.position); cell != "" && !(f.numeric() && isMissing(cell)) {
			counts[f.label(cell)]++
		}
	}
	spellings := map[string]string{}
	for _, label := range slices.Sorted(maps.Keys(counts)) {
		if key := fold(label); counts[label] > counts[spellings[key]] {
			spellings[key] = label
		}
	}
	classes := slices.Sorted(maps.Values(spellings))
	if f.numeric() {
		slices.SortStableFunc(classes, func(a, b string) int {
			x, _ := parseNumber(a, '.')
			y, _ := parseNumber(b, '.')
			return cmp.Compare(x, y)
		})
	}
	return Column{Name: f.name, Classes: classes}, nil
}

// label returns the class that a cell names. 1, 1.0 and 1,0 are one class, but a code such as 007 stays as it is, and so
// does one too long for a float.
func (f *field) label(cell string) string {
	isCode := len(cell) > 1 && cell[0] == '0' && isDigit(cell[1])
	if x, ok, ambiguous := f.number(cell); ok && !ambiguous && !isCode && -1e15 < x && x < 1e15 {
		return formatNumber(x + 0) // the sum has no negative zero
	}
	return plainText(cell)
}

// fold returns what the spellings of a label share. In a short one, such as a letter or a genotype, case has a meaning.
func fold(label string) string {
	folded := strings.TrimSuffix(strings.Join(strings.Fields(width.Fold.String(label)), " "), ".")
	if utf8.RuneCountInString(folded) < 3 {
		return label
	}
	return strings.ToLower(folded)
}

func formatNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// Typical returns a value for c.Fill: the median of the column's numbers, or its commonest label.
func (t *Table) Typical(c Column) (string, error) {
	c.Fill = ""
	complete, err := t.Complete(c)
	if err != nil {
		return "", err
	}
	values := make([]float64, 0, complete.Len())
	if err := complete.decode([]Column{c}, func(_, _ int, x float64) { values = append(values, x) }); err != nil {
		return "", err
	}
	if len(c.Classes) == 0 {
		slices.Sort(values)
		return formatNumber(values[(len(values)-1)/2]/2 + values[len(values)/2]/2), nil
	}
	counts := make([]int, len(c.Classes))
	for _, class := range values {
		counts[int(class)]++
	}
	return c.Classes[slices.Index(counts, slices.Max(counts))], nil
}
