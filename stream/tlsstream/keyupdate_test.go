package tlsstream_test

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

// sealHandshake returns a record for each piece, as the first that a TLS 1.3 peer sends under the
// given secret (RFC 8446, sections 5.2, 5.3 and 7).
func sealHandshake(secret []byte, pieces ...string) (records []byte) {
	expand := func(label string, n int) []byte {
		info := string([]byte{0, byte(n), byte(len("tls13 " + label))}) + "tls13 " + label + "\x00"
		return assert.Must(hkdf.Expand(sha256.New, secret, info, n))
	}
	aead := assert.Must(cipher.NewGCM(assert.Must(aes.NewCipher(expand("key", 16)))))
	for i, piece := range pieces {
		nonce, inner := expand("iv", 12), []byte(piece+"\x16")
		nonce[11] ^= byte(i)
		header := []byte{23, 3, 3, 0, byte(len(inner) + aead.Overhead())}
		records = slices.Concat(records, header, aead.Seal(nil, nonce, inner, header))
	}
	return records
}

// crypto/tls answers a request for new keys but never makes one, so the test does, in two records.
func TestReadThatNeedsAWriteProceeds(t *testing.T) {
	var keys strings.Builder
	s := newSetup(true, tls.VersionTLS13)
	s.client.KeyLogWriter = &keys
	s.server.SessionTicketsDisabled = true // so that the answer is the next record
	ours, theirs := s.establish(t)
	if ours.ConnectionState().CipherSuite != tls.TLS_AES_128_GCM_SHA256 {
		t.Skip("without AES in hardware, crypto/tls picks a cipher that the standard library does not export")
	}
	_, logged, _ := strings.Cut(keys.String(), "CLIENT_TRAFFIC_SECRET_0")
	secret := assert.Must(hex.DecodeString(strings.Fields(logged)[1]))
	assert.Must(theirs.tcp.Write(sealHandshake(secret, "\x18\x00", "\x00\x01\x01")))

	answer := make([]byte, 5)
	runWithGoroutine(t, ours.Loop(), func() error { return second(io.ReadFull(theirs.tcp, answer)) })
	theirs.tcp.unread = answer
	ours.WriteString("under the new key")
	ours.Close()
	runWithGoroutine(t, ours.Loop(), func() error {
		return errors.Join(wantAll(theirs, []byte("under the new key")), theirs.tcp.Close())
	})
	ours.wantClosed(t, nil)
}
