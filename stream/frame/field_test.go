package frame_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/stream/frame"
)

var (
	mysql           = frame.Field{Width: 3, LittleEndian: true, Adjust: 1}
	postgresStartup = frame.Field{Width: 4, Adjust: -4}
	postgres        = frame.Field{Offset: 1, Width: 4, Adjust: -4}
	tlsRecord       = frame.Field{Offset: 3, Width: 2}
)

const (
	sslRequest = "\x00\x00\x00\x08\x04\xd2\x16\x2f"
	startup    = "\x00\x00\x00\x10\x00\x03\x00\x00user\x00u\x00\x00"
	query      = "Q\x00\x00\x00\x0dSELECT 1\x00"
	terminate  = "X\x00\x00\x00\x04"
)

var protocols = map[string]struct {
	field    frame.Field
	messages []string
}{
	// COM_QUERY, the empty packet that follows one of the greatest length, and COM_QUIT
	"MySQL":              {mysql, []string{"\x09\x00\x00\x00\x03SELECT 1", "\x00\x00\x00\x01", "\x01\x00\x00\x00\x01"}},
	"PostgreSQL startup": {postgresStartup, []string{sslRequest, startup}},
	"PostgreSQL":         {postgres, []string{"R\x00\x00\x00\x08\x00\x00\x00\x00", query, terminate}},
	// change_cipher_spec, empty application data, and the alert close_notify
	"TLS": {tlsRecord, []string{"\x14\x03\x03\x00\x01\x01", "\x17\x03\x03\x00\x00", "\x15\x03\x03\x00\x02\x01\x00"}},
}

func TestRealMessagesAreReadHoweverTheyAreSplit(t *testing.T) {
	for name, p := range protocols {
		t.Run(name, func(t *testing.T) {
			rig := plainRig(t)
			for pieces := range everySplit(strings.Join(p.messages, "")) {
				w := connect(rig, streamtest.Pair, stream.Config{}, frame.LengthField(p.field, frame.Config{}))
				if err := w.readToEnd(pieces...); err != nil || !slices.Equal(w.frames, p.messages) {
					t.Fatalf("%q gave %q and %v", pieces, w.frames, err)
				}
			}
		})
	}
}

func TestWriteSuppliesTheLengthOfRealMessages(t *testing.T) {
	for name, p := range protocols {
		t.Run(name, func(t *testing.T) {
			w := pair(t, frame.LengthField(p.field, frame.Config{}))
			for _, message := range p.messages {
				blank := []byte(message)
				copy(blank[p.field.Offset:], strings.Repeat("?", p.field.Width))
				assert.OK(t, w.framer.Write(w.reader.Stream, blank))
				assert.Equal(t, "the caller's field", blank[p.field.Offset], '?')
			}
			w.peer.AwaitText(strings.Join(p.messages, ""))
		})
	}
}

// A helloConn keeps what a TLS client writes before it first reads.
type helloConn struct {
	tls.Conn // for the methods that go unused
	sent     bytes.Buffer
}

func (c *helloConn) Write(p []byte) (int, error) { return c.sent.Write(p) }
func (*helloConn) Read([]byte) (int, error)      { return 0, io.EOF }

func TestAClientHelloOfCryptoTLSIsOneRecord(t *testing.T) {
	var conn helloConn
	fails(t, tls.Client(&conn, &tls.Config{ServerName: "localhost"}).Handshake(), io.EOF)
	hello := conn.sent.String()
	w := connect(newRig(t), streamtest.TCP, stream.Config{MaxRead: 100}, frame.LengthField(tlsRecord, frame.Config{MaxSize: 1 << 14}))
	w.peer.WriteString(hello)
	w.send(hello)
	w.holds(hello, hello)
}

func TestPostgresChangesFormatAfterStartup(t *testing.T) {
	w := pair(t, frame.LengthField(postgresStartup, frame.Config{}))
	w.onFrame = func(_ *stream.Stream, p []byte) {
		if string(p) == startup {
			w.reader.Change(func(h *stream.Handler) { h.Data = frame.LengthField(postgres, frame.Config{}).Data(w.record) })
		}
	}
	w.peer.WriteString(sslRequest + startup + query + terminate)
	w.holds(sslRequest, startup, query, terminate)
}

func TestTheLargestMySQLPacketFitsTheDefaultLimit(t *testing.T) {
	w := pair(t, frame.LengthField(mysql, frame.Config{}))
	packet := "\xff\xff\xff\x00" + strings.Repeat("x", 1<<24-1)
	fails(t, w.framer.Write(w.peer.Stream, []byte(packet+"x")), frame.ErrTooLong)
	w.send(packet, "\x00\x00\x00\x01")
	w.holds(packet, "\x00\x00\x00\x01")
}

func TestHostileLengthsFailWithoutWaitingForABody(t *testing.T) {
	ones := strings.Repeat("\xff", 8)
	for _, c := range []struct {
		field   frame.Field
		maxSize int
		header  string
		want    error
	}{
		{postgres, 0, "Q\x00\x00\x00\x03", frame.ErrMalformed},
		{postgresStartup, 0, "\x00\x00\x00\x00", frame.ErrMalformed},
		{postgres, 0, "Q\xff", frame.ErrTooLong}, // negative, as PostgreSQL reads it
		{postgresStartup, 0, "GET ", frame.ErrTooLong},
		{tlsRecord, 1 << 14, "\x17\x03\x03\x40\x01", frame.ErrTooLong},
		{mysql, 1000, "\xe9\x03", frame.ErrTooLong},
		{frame.Field{Width: 8, Adjust: 1}, math.MaxInt, ones, frame.ErrTooLong},
		{frame.Field{Width: 8, Adjust: -8}, math.MaxInt, ones, frame.ErrTooLong},
		{frame.Field{Width: 8, Adjust: 65535}, math.MaxInt, "\x7f" + ones[1:], frame.ErrTooLong},
		{frame.Field{Width: 4, Adjust: 65535}, math.MaxInt, "\x7f" + ones[5:], frame.ErrTooLong},
	} {
		w := pair(t, frame.LengthField(c.field, frame.Config{MaxSize: c.maxSize}))
		w.peer.WriteString(c.header)
		w.reader.AwaitClosed(c.want)
		assert.Equal(t, "frames", len(w.frames), 0)
	}
}

func TestAnImpossibleFieldPanics(t *testing.T) {
	for _, field := range []frame.Field{
		{}, {Width: 9}, {Width: 1, Offset: -1}, {Width: 1, Offset: math.MaxInt},
		{Width: 8, Adjust: math.MinInt}, {Width: 8, Adjust: math.MaxInt}, {Width: 1, Adjust: -256},
	} {
		assert.Panics(t, "frame: LengthField: ", func() { frame.LengthField(field, frame.Config{}) })
	}
}

func fieldModel(f frame.Field) model {
	end := f.Offset + f.Width
	shortest := end + max(f.Adjust, 0)
	return func(in string, limit int) (string, int, error) {
		header := make([]byte, end)
		copy(header, in)
		if f.LittleEndian {
			slices.Reverse(header[f.Offset:])
		}
		size := new(big.Int).SetBytes(header[f.Offset:])
		if size.Add(size, big.NewInt(int64(end+f.Adjust-shortest))).Sign() < 0 {
			if len(in) < end {
				return "", 0, nil
			}
			return "", 0, frame.ErrMalformed
		}
		_, n, err := after(in, shortest, size, limit)
		return in[:n], n, err
	}
}

// Any field is read as its model says, and Write changes only the field, to what reads back.
func FuzzLengthField(f *testing.F) {
	for _, p := range protocols {
		for _, input := range append(seeds, strings.Join(p.messages, "")) {
			f.Add(input, uint8(p.field.Offset), uint8(p.field.Width-1), p.field.LittleEndian, int8(p.field.Adjust), uint8(len(input)%3), uint8(12))
		}
	}
	f.Add(strings.Repeat("x", 252), uint8(0), uint8(0), false, int8(-4), uint8(9), uint8(255))
	f.Add(strings.Repeat("x", 253), uint8(0), uint8(0), false, int8(-4), uint8(9), uint8(255))
	f.Fuzz(func(t *testing.T, input string, offset, widthLess1 uint8, little bool, adjust int8, pieceLess1, limitLess1 uint8) {
		field := frame.Field{Offset: int(offset), Width: int(widthLess1%8) + 1, LittleEndian: little, Adjust: int(adjust)}
		format := format{fmt.Sprint(field), func(c frame.Config) *frame.Framer { return frame.LengthField(field, c) }, fieldModel(field)}
		rig, limit := plainRig(t), int(limitLess1)+1
		followsModel(rig, format, input, int(pieceLess1)+1, limit)

		w := connect(rig, streamtest.Pair, stream.Config{}, format.new(frame.Config{MaxSize: limit}))
		err := w.framer.Write(w.reader.Stream, []byte(input))
		w.reader.Close()
		w.peer.AwaitClosed(nil)
		sent, end := string(w.peer.Got), field.Offset+field.Width
		switch size := len(input) - end - max(field.Adjust, 0); {
		case size < 0:
			fails(t, err, frame.ErrMalformed)
		case size > limit || field.Width == 1 && len(input)-end-field.Adjust > math.MaxUint8:
			fails(t, err, frame.ErrTooLong)
		default:
			assert.OK(t, err)
			if _, n, _ := format.model(sent, limit); n != len(input) || sent[:offset]+sent[end:] != input[:offset]+input[end:] {
				t.Errorf("%s wrote %q for %q", format.name, sent, input)
			}
			return
		}
		assert.Equal(t, "what a refused Write sent", sent, "")
	})
}
