// Package testcert makes certificates for tests, so that none is checked in and none expires.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/eddy/internal/testing/assert"
)

// A Cert is a self-signed certificate with its key, good for a server or a client.
type Cert struct {
	tls.Certificate
	Roots *x509.CertPool // trusts this certificate alone
}

// New returns a certificate for the given host names and IP addresses, or with none for "localhost"
// and the loopback addresses. It panics if it cannot make one.
func New(hosts ...string) *Cert {
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{
		NotBefore:   time.Date(1990, time.January, 1, 0, 0, 0, 0, time.UTC), // before a simulation begins
		NotAfter:    time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	template.Subject.CommonName = hosts[0]
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	key := assert.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	der := assert.Must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	c := &Cert{
		Certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: assert.Must(x509.ParseCertificate(der))},
		Roots:       x509.NewCertPool(),
	}
	c.Roots.AddCert(c.Leaf)
	return c
}

// Server returns a new configuration that presents the certificate.
func (c *Cert) Server() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.Certificate}}
}

// Client returns a new configuration that trusts the certificate, and asks for its first host.
func (c *Cert) Client() *tls.Config {
	return &tls.Config{RootCAs: c.Roots, ServerName: c.Leaf.Subject.CommonName}
}

// Files writes the certificate and its key as PEM files, which last until the test ends.
func (c *Cert) Files(t testing.TB) (certFile, keyFile string) {
	t.Helper()
	dir := t.TempDir()
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return write("cert.pem", "CERTIFICATE", c.Leaf.Raw), write("key.pem", "PRIVATE KEY", assert.Must(x509.MarshalPKCS8PrivateKey(c.PrivateKey)))
}
