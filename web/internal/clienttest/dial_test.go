package clienttest_test

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

func newRigWithNames(t *testing.T, names streamtest.NameServer) *rig {
	return newRig(t, web.ClientConfig{TLS: &tls.Config{RootCAs: cert.Roots}, Dial: stream.DialConfig{Resolver: names.Resolver(t)}})
}

func TestNamesOfOneAddressShareNoConnection(t *testing.T) {
	r := newRigWithNames(t, streamtest.NameServer{Addresses: []string{"127.0.0.1"}})
	port := strings.TrimPrefix(r.addr, "127.0.0.1")
	res, p := r.get("https://site.test"+port), r.accept().startTLS()
	wantParts(t, p.answer(okReply), "Host: site.test"+port+"\r\n")
	res.wantOK()

	res = r.get("https://other.test" + port)
	r.accept().startTLS()
	if _, ok := errors.AsType[*tls.CertificateVerificationError](res.await().err); !ok {
		t.Errorf("got %v", res.err)
	}

	res = r.get("https://SITE.test" + port)
	p.answer(okReply)
	res.wantOK()
}

func TestUnknownName(t *testing.T) {
	err := newRigWithNames(t, streamtest.NameServer{}).get("http://site.test.").await().err
	failure, ok := errors.AsType[*net.DNSError](err)
	assert.Equal(t, "it was not found", ok && failure.IsNotFound, true)
}

func TestLookupCountsTowardsConnTimeout(t *testing.T) {
	r := newRigWithNames(t, streamtest.NameServer{Silent: true})
	res := r.get("http://site.test.")
	r.pass(minute - time.Millisecond)
	res.wantPending()
	r.pass(time.Millisecond)
	res.wantError(web.ErrConnTimeout)
}
