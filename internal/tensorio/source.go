// Package tensorio moves tensors' elements to and from files. It holds what the readers of all formats share: gzip,
// byte order, the element types that tensors lack, and the rule that memory follows the bytes that have really arrived.
package tensorio

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// A Source is the content of a file, gzipped or not.
type Source struct {
	Format Format // what the first bytes say

	r     *bufio.Reader
	whole *io.SectionReader // nil unless the content can be read in any order
	left  int64             // the bytes still to come, or negative if that is unknown
}

// Open returns the content of r. It reads ahead, so r serves nothing else afterwards.
func Open(r io.Reader) (*Source, error) {
	start, left, err := extent(r)
	if err != nil {
		return nil, err
	}
	s, err := newSource(r, left)
	if err != nil {
		return nil, err
	}
	if s.Format != gzipped {
		if at, ok := r.(io.ReaderAt); ok && left >= 0 {
			s.whole = io.NewSectionReader(at, start, left)
		}
		return s, nil
	}
	z, err := gzip.NewReader(s.r)
	if err != nil {
		return nil, explain(err)
	}
	return newSource(gzipStream{z}, -1)
}

func newSource(r io.Reader, left int64) (*Source, error) {
	s := &Source{r: bufio.NewReader(r), left: left}
	head, err := s.peek(32)
	s.Format = identify(head)
	return s, err
}

// extent returns where r stands, and the bytes that it has yet to give, or -1 if it cannot tell.
func extent(r io.Reader) (start, left int64, err error) {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return 0, -1, nil
	}
	here, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, -1, nil // a pipe
	}
	end, err := seeker.Seek(0, io.SeekEnd)
	if err != nil || end == here {
		return 0, -1, nil // a device has no length
	}
	_, err = seeker.Seek(here, io.SeekStart)
	return here, end - here, err
}

type gzipStream struct{ z *gzip.Reader }

func (g gzipStream) Read(p []byte) (int, error) {
	n, err := g.z.Read(p)
	if err != nil && err != io.EOF {
		err = explain(err)
	}
	return n, err
}

func explain(gzipErr error) error {
	if errors.Is(gzipErr, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut off within its gzip stream: %w", gzipErr)
	}
	return fmt.Errorf("the gzip stream cannot be read: %w", gzipErr)
}

// Load calls read on a file, and puts the file's name before any error.
func Load[T any](fsys fs.FS, name string, read func(io.Reader) (T, error)) (T, error) {
	var none T
	f, err := fsys.Open(name)
	if err != nil {
		if !fs.ValidPath(name) {
			err = fmt.Errorf("%w: a name in an fs.FS is relative, with no . or .. in it; "+
				"use os.DirFS(filepath.Dir(path)) and filepath.Base(path)", err)
		}
		return none, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return none, fmt.Errorf("%s is a directory, not a file", name)
	}
	result, err := read(f)
	if err != nil {
		return none, fmt.Errorf("%s: %w", name, err)
	}
	return result, nil
}

// Read implements [io.Reader].
func (s *Source) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.left -= int64(n)
	return n, err
}

// peek returns the next n bytes, or as many as there are, without consuming them.
func (s *Source) peek(n int) ([]byte, error) {
	head, err := s.r.Peek(n)
	if err == io.EOF {
		err = nil
	}
	return head, err
}

// Bytes reads the n bytes of a part of the file, which what names.
func (s *Source) Bytes(what string, n int) ([]byte, error) {
	var b []byte
	err := s.fill(what, n, func() []byte { b = make([]byte, n); return b })
	return b, err
}

// A header's word is taken for trustedBytes. Past that, a share of 1/trustFactor of a claim must have arrived first.
const (
	trustedBytes = 1 << 16
	trustFactor  = 4
)

// fill reads n bytes into the memory that allocate returns, which it calls only once there is evidence for n.
func (s *Source) fill(what string, n int, allocate func() []byte) error {
	cutOff := func(have int64) error {
		return fmt.Errorf("the file is cut off: it has %d of the %d bytes of %s: %w", have, n, what, io.ErrUnexpectedEOF)
	}
	if s.left >= 0 && s.left < int64(n) {
		return cutOff(s.left)
	}
	have := 0
	read := func(p []byte) error {
		got, err := io.ReadFull(s, p)
		if have += got; err == io.EOF || err == io.ErrUnexpectedEOF {
			return cutOff(int64(have))
		}
		return err
	}
	var evidence [][]byte
	for s.left < 0 && n > trustedBytes && have < n/trustFactor {
		chunk := make([]byte, trustedBytes)
		if err := read(chunk); err != nil {
			return err
		}
		evidence = append(evidence, chunk)
	}
	dst := allocate()
	for _, chunk := range evidence {
		dst = dst[copy(dst, chunk):]
	}
	return read(dst)
}

// End checks that nothing is left, and with that a gzip stream's checksum.
func (s *Source) End() error {
	rest, err := s.peek(1)
	if err == nil && len(rest) > 0 {
		return errors.New("the file goes on after the data that its header describes")
	}
	return err
}

// Whole returns all of the content, for a format that is not read in order. Nothing must have been read before.
// A plain file stays on the disk, and anything else is read into memory.
func (s *Source) Whole() (*io.SectionReader, error) {
	if s.whole != nil {
		return s.whole, nil
	}
	content, err := io.ReadAll(s)
	return io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), err
}
