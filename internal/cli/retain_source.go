package cli

import (
	"context"
	"fmt"
	"io"
	"os"
)

// A recordSource is a file that is being read, or standard input.
type recordSource struct {
	io.ReadCloser
	name       string // empty for a stream, whose name says nothing of its content
	size, read int64
}

func openSource(ctx context.Context, path string, stdin io.Reader) (*recordSource, error) {
	if path == "-" {
		return &recordSource{ReadCloser: interruptible(ctx, io.NopCloser(stdin))}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		return &recordSource{ReadCloser: file, name: path, size: info.Size()}, nil
	}
	return &recordSource{ReadCloser: interruptible(ctx, file)}, nil
}

// interruptible lets ctx end a read that waits for a pipe or a keyboard.
func interruptible(ctx context.Context, stream io.ReadCloser) io.ReadCloser {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(w, stream)
		w.CloseWithError(err)
		_ = stream.Close()
	}()
	return r
}

func (s *recordSource) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	s.read += int64(n)
	return n, err
}

func (s *recordSource) progress() string {
	if s.size == 0 {
		return ""
	}
	return fmt.Sprintf(": %d%%", 100*s.read/s.size)
}
