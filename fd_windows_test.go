package eddy_test

import (
	"errors"
	"os"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestFDRefusesAPipe(t *testing.T) {
	r, w, err := os.Pipe()
	assert.OK(t, err)
	p := pairOf(t, r, w)
	_, err = p.reader.Read(make([]byte, 1))
	assert.ErrorIs(t, err, errors.ErrUnsupported)
	_, err = p.writer.Write(make([]byte, 1))
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}
