package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gradtape/gradtape/internal/tensorio"
)

// CSVOptions settles what a file leaves ambiguous. With the zero value, everything is found from the file.
type CSVOptions struct {
	Separator  rune   // an ASCII character; 0 finds a comma, semicolon, tab or |. With ' ', a run of spaces is one.
	Decimal    rune   // '.' or ','; 0 finds it
	Header     Header // whether a row of names stands above the values
	SkipLines  int    // lines to pass over at the top, where a title is not told from the table
	SkipFooter int    // rows that are not empty to leave out at the bottom, such as totals
}

// Header says whether a CSV file has a row of column names.
type Header int

// The values of [CSVOptions.Header].
const (
	FindHeader Header = iota
	HasHeader
	NoHeader
)

func (o CSVOptions) check() error {
	switch {
	case o.Separator < 0 || o.Separator >= utf8.RuneSelf || strings.ContainsRune("\"\r\n", o.Separator):
		return fmt.Errorf("%q cannot be the Separator", o.Separator)
	case o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',':
		return fmt.Errorf("the Decimal is %q, but must be '.' or ','", o.Decimal)
	case o.Header < FindHeader || o.Header > NoHeader:
		return fmt.Errorf("the Header is %d, but must be FindHeader, HasHeader or NoHeader", o.Header)
	case o.SkipLines < 0 || o.SkipFooter < 0:
		return errors.New("neither SkipLines nor SkipFooter may be negative")
	}
	return nil
}

// ReadCSV reads a table from r, gzipped or not, as people save one: in UTF-8, UTF-16 with a byte-order mark, or
// Windows-1252; with any common separator, decimal mark and line ending; with or without a header, a title above it,
// empty rows, quotes and stray spaces. Where a file is ambiguous, the error names the line and the option that settles it.
func ReadCSV(r io.Reader, o CSVOptions) (*Table, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	text, err := readText(r)
	if err != nil {
		return nil, err
	}
	s := scanner{text: text, line: 1, separator: byte(o.Separator)}
	s.skipLines(o.SkipLines)
	s.readSeparatorLine()
	if s.separator == 0 {
		s.separator = findSeparator(s)
	}
	records, err := s.records(len(text))
	if err != nil {
		return nil, err
	}
	if records = records[:max(len(records)-o.SkipFooter, 0)]; len(records) == 0 {
		return nil, errors.New("the file has no rows")
	}
	t, err := findTable(records, o.Header)
	if err != nil {
		return nil, err
	}
	t.survey(byte(o.Decimal), s.separator)
	return t, nil
}

// LoadCSV is [ReadCSV] of a file, whose name it puts in any error, the table's later ones included.
func LoadCSV(fsys fs.FS, name string, o CSVOptions) (*Table, error) {
	t, err := tensorio.Load(fsys, name, func(r io.Reader) (*Table, error) { return ReadCSV(r, o) })
	if err == nil {
		t.file = name
	}
	return t, err
}

// readText returns the content of r in UTF-8.
func readText(r io.Reader) ([]byte, error) {
	src, err := tensorio.Open(r)
	if err != nil {
		return nil, err
	}
	if src.Format != "" {
		return nil, src.Format.Not("a CSV file")
	}
	var b textBuffer
	if _, err := io.Copy(&b, transform.NewReader(src, unicode.BOMOverride(transform.Nop))); err != nil {
		return nil, err
	}
	text := b.content.Bytes()
	if utf8.Valid(text) {
		return text, nil
	}
	return charmap.Windows1252.NewDecoder().Bytes(text)
}

// A textBuffer refuses what is no table as it arrives, before it has filled the memory.
type textBuffer struct {
	content   bytes.Buffer
	lineStart int
}

func (b *textBuffer) Write(p []byte) (int, error) {
	at := b.content.Len()
	if at < 2 && bytes.Contains(p[:min(len(p), 2-at)], []byte{0}) {
		return 0, errors.New("not a CSV file: it is binary, or UTF-16 without a byte-order mark; save it as UTF-8")
	}
	if end := bytes.LastIndexAny(p, "\r\n"); end >= 0 {
		b.lineStart = at + end + 1
	}
	if at+len(p)-b.lineStart > maxRow {
		return 0, fmt.Errorf("a line is past the limit of %d bytes for a row", maxRow)
	}
	return b.content.Write(p)
}
