package data_test

import (
	"bytes"
	"encoding/json"
	"io"
	"testing"

	"github.com/gradtape/gradtape/internal/tensorio/filetest"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/tensor"
)

func TestLabels(t *testing.T) {
	for text, want := range map[string][]string{
		"y,x\nNone,1\nNA,1\n,1\nb,1\n":                         {"NA", "None", "b"},
		"y,x\n10,1\n2.0,1\n2,1\n-1,1\nNA,1\n-0,1\n0,1\n":       {"-1", "0", "2", "10"},
		"y;x\n007;1\n7,0;1\n0,5;1\n":                           {"0.5", "007", "7"},
		"y,x\n9007199254740993,1\n9007199254740992,1\n1-2,1\n": {"1-2", "9007199254740992", "9007199254740993"},
	} {
		column, err := table(t, text).LabelColumn("Y")
		filetest.OK(t, err)
		equal(t, text, column.Classes, want)
	}
	pets := table(t, clean)
	labels, err := pets.Labels(data.Column{Name: "label", Classes: []string{"dog", "eel", "café"}})
	filetest.OK(t, err)
	filetest.Same(t, "labels", labels, tensor.Vector(2, 0, 2))
	_, err = pets.Labels(data.Column{Name: "label", Classes: []string{"café"}})
	filetest.Refused(t, err, `line 3, column "label": "dog" is none of the classes "café"`)
	_, err = pets.Labels(data.Column{Name: "height"})
	filetest.Refused(t, err, "LabelColumn")
}

func TestSpellingsOfALabel(t *testing.T) {
	pets := table(t, "y,x\nCAT,1\ncat,1\ncat.,1\nｃａｔ,1\ncat,1\nAa,1\naa,1\n")
	column, err := pets.Column("y")
	filetest.OK(t, err)
	equal(t, "the classes", column.Classes, []string{"Aa", "aa", "cat"})
	labels, err := pets.Labels(column)
	filetest.OK(t, err)
	equal(t, "the labels", tensor.Values[int](labels), []int{2, 2, 2, 2, 2, 0, 1})
	_, err = pets.Labels(data.Column{Name: "y", Classes: []string{"cat", "CAT"}})
	filetest.Refused(t, err, `line 4, column "y": "cat." is none of the classes`)
}

func TestSavedColumnsReadALaterFile(t *testing.T) {
	_, columns, err := matrix(clean, data.CSVOptions{})
	filetest.OK(t, err)
	saved, err := json.Marshal(columns)
	filetest.OK(t, err)
	equal(t, "the JSON", string(saved), `[{"name":"height"},{"name":"weight"},{"name":"label","classes":["café","dog"]}]`)

	got, err := table(t, "Label;id;WEIGHT;height\ndog;7;2,5;1\n").Features(tensor.Float32, columns...)
	filetest.OK(t, err)
	filetest.Same(t, "features", got, tensor.New([]float32{1, 2.5, 0, 1}, 1, 4))
}

func TestLetterCaseCountsOnlyWhereItMust(t *testing.T) {
	both := table(t, "ab,AB\n1,2\n")
	cells, err := both.Text("AB")
	filetest.OK(t, err)
	equal(t, "AB", cells, []string{"2"})
	_, err = both.Text("Ab")
	filetest.Refused(t, err, "columns 1 and 2")
}

func TestDropOrFill(t *testing.T) {
	gaps := table(t, "x,y\n1,b\n?,a\n10,\noops,b\n2,b\n4,a\n")
	x, y := data.Column{Name: "x"}, data.Column{Name: "y", Classes: []string{"a", "b"}}
	complete, err := gaps.Complete(x, y)
	filetest.OK(t, err)
	equal(t, "the lines that are left", complete.Lines(), []int{2, 6, 7})

	x.Fill, err = gaps.Typical(x)
	filetest.OK(t, err)
	y.Fill, err = gaps.Typical(y)
	filetest.OK(t, err)
	filled, err := gaps.Features(tensor.Float64, x, y)
	filetest.OK(t, err)
	equal(t, "filled", tensor.Values[float64](filled), []float64{1, 0, 1, 3, 1, 0, 10, 0, 1, 3, 0, 1, 2, 0, 1, 4, 1, 0})

	_, err = gaps.Complete(data.Column{Name: "y"})
	filetest.Refused(t, err, "line 2", "no row is complete")
	_, err = gaps.Complete(data.Column{Name: "x", Fill: "many"})
	filetest.Refused(t, err, `cannot hold its Fill, "many"`)
	_, err = table(t, "x;y\n1.234;a\n5;b\n").Complete(x)
	filetest.Refused(t, err, "set Decimal")
}

func TestFeaturesRefusesWhatTheDTypeCannotHold(t *testing.T) {
	big, x := table(t, "x\n1e39\n"), data.Column{Name: "x"}
	_, err := big.Features(tensor.Float32, x)
	filetest.Refused(t, err, `line 2, column "x": 1e+39 is too large for float32`)
	_, err = big.Features(tensor.Int32, x)
	filetest.Refused(t, err, "not int32")
	_, err = big.Features(tensor.Float32)
	filetest.Refused(t, err, "no column")
}

// throughCSV writes texts as a column, and reads them again.
func throughCSV(t *testing.T, texts []string) []string {
	var rows [][]data.Cell
	for i, text := range texts {
		rows = append(rows, []data.Cell{data.Number(i), data.Text(text)})
	}
	var b bytes.Buffer
	filetest.OK(t, data.WriteCSV(&b, []string{"row", "text"}, append(rows, []data.Cell{data.Text("end"), {}})))
	again, err := data.ReadCSV(&b, data.CSVOptions{Separator: ',', Header: data.HasHeader})
	filetest.OK(t, err)
	got, err := again.Text("text")
	filetest.OK(t, err)
	return got[:len(texts)]
}

func TestTextStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"cat": "cat", "'tis": "'tis", "may": "may", "Mark2": "Mark2", "a;b": `"a;b"`, "a\"\nb": "\"a\"\"\nb\"",
		"=1+A1": "'=1+A1", "+A1": "'+A1", "-x": "'-x", "@SUM(A1,B1)": `"'@SUM(A1,B1)"`, "'=A1": "''=A1",
		"007": "'007", "1E5": "'1E5", "3/4": "'3/4", "SEPT2": "'SEPT2", "1-Mar": "'1-Mar", "9am": "'9am",
		"TRUE": "'TRUE", "#N/A": "'#N/A",
	} {
		var b bytes.Buffer
		filetest.OK(t, data.WriteCSV(&b, []string{text}, [][]data.Cell{{data.Text(text)}}))
		equal(t, text, b.String(), want+"\n"+want+"\n")
		equal(t, "read again", throughCSV(t, []string{text}), []string{text})
	}
}

func TestWriteCSV(t *testing.T) {
	var b bytes.Buffer
	rows := [][]data.Cell{{data.Number(-3), data.Number(float32(0.1)), data.Number(1e-9), {}, data.Text("\t=A1")}}
	filetest.Refused(t, data.WriteCSV(&b, []string{"a"}, rows), "row 0 has 5 cells, but there are 1 names")
	filetest.OK(t, data.WriteCSV(&b, []string{"a", "b", "c", "d", "é"}, rows))
	equal(t, "the file", b.String(), "\ufeffa,b,c,d,é\n-3,0.1,1e-09,,\"'\t=A1\"\n")
	filetest.ReportsEveryFailedWrite(t, func(w io.Writer) error { return data.WriteCSV(w, []string{"a"}, nil) })
}
