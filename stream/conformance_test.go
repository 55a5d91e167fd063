package stream_test

import (
	"encoding/binary"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
)

const recordSize = 4096

// records is a filter that puts a length before each piece, and so cannot deliver half of one.
func records() stream.Filter {
	return stream.Filter{
		Out: func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
			if n := min(src.Len(), recordSize); n > 0 {
				dst.Write(binary.BigEndian.AppendUint16(nil, uint16(n)))
				src.MoveTo(dst, n)
			}
			return nil
		},
		In: func(dst, src *buffer.Buffer, _ int, _ stream.Mode) error {
			var head [2]byte
			src.CopyTo(head[:], 0)
			n := int(binary.BigEndian.Uint16(head[:]))
			if src.Len() < len(head)+n {
				return stream.ErrNeedMore
			}
			src.Discard(len(head))
			src.MoveTo(dst, n)
			return nil
		},
	}
}

func transparent() stream.Filter { return stream.Filter{} }

var streamKinds = map[string]streamtest.Kind{
	"tcp":                streamtest.TCP,
	"unix":               streamtest.Unix,
	"pair":               streamtest.Pair,
	"filter on tcp":      streamtest.TCP.Filtered(records, recordSize),
	"filter on pair":     streamtest.Pair.Filtered(transparent, 0),
	"two filters on tcp": streamtest.TCP.Filtered(transparent, 0).Filtered(records, recordSize),
}

func TestConformance(t *testing.T) { onEveryKind(t, streamtest.Run) }
