package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"

	"example.com/eddy/internal/testing/assert"
)

// A peer is a second process of this program, which runs the clients of the servers that are measured, and
// the servers of the clients. So it shares neither a scheduler nor a count of processor time with them.
type peer struct {
	cmd     *exec.Cmd
	stdin   io.Closer
	orders  *json.Encoder
	answers *json.Decoder
}

// An order is to listen, to connect or to run. An empty one ends the row.
type order struct {
	Row     string
	Address string
	Listen  bool // start the row's origin; the answer is its address
	Connect bool // start the row's load on Address
	Run     int  // so many operations of that load
}

// A keyPair is the certificate on its way to the peer.
type keyPair struct{ Cert, Key []byte }

func startPeer() *peer {
	cmd := exec.Command(assert.Must(os.Executable()), "-peer")
	cmd.Stderr = os.Stderr
	stdin, stdout := assert.Must(cmd.StdinPipe()), assert.Must(cmd.StdoutPipe())
	must(cmd.Start())
	p := &peer{cmd, stdin, json.NewEncoder(stdin), json.NewDecoder(stdout)}
	must(p.orders.Encode(keyPair{cert.Leaf.Raw, assert.Must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))}))
	return p
}

func (p *peer) stop() {
	must(p.stdin.Close())
	must(p.cmd.Wait())
}

func (p *peer) ask(o order) (answer string) {
	must(p.orders.Encode(o))
	must(p.answers.Decode(&answer))
	return answer
}

// origin starts the row's origin in the peer.
func (t *trial) origin() (address string) { return t.peer.ask(order{Row: t.row, Listen: true}) }

// loaded makes a side of a server, to which the row's client talks from the peer.
func (s server) loaded(t *trial) func(int) {
	address := s(t)
	t.peer.ask(order{Row: t.row, Address: address, Connect: true})
	return func(n int) { t.peer.ask(order{Run: n, Address: address}) }
}

// bePeer follows orders until its input ends.
func bePeer() {
	orders, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var pair keyPair
	must(orders.Decode(&pair))
	leaf := assert.Must(x509.ParseCertificate(pair.Cert))
	serverTLS.Certificates[0] = tls.Certificate{Certificate: [][]byte{pair.Cert}, Leaf: leaf, PrivateKey: assert.Must(x509.ParsePKCS8PrivateKey(pair.Key))}
	cert.Roots.AddCert(leaf)
	rows, t, clients := allRows(), &trial{ctx: context.Background()}, make(map[string]func(int))
	named := func(name string) row { return rows[slices.IndexFunc(rows, func(r row) bool { return r.name == name })] }
	for o := (order{}); orders.Decode(&o) == nil; o = (order{}) {
		var answer string
		switch {
		case o.Listen:
			answer = named(o.Row).origin(t)
		case o.Connect:
			clients[o.Address] = named(o.Row).load(t, o.Address)
		case o.Run > 0:
			clients[o.Address](o.Run)
		default:
			t.end()
			clear(clients)
		}
		must(answers.Encode(answer))
	}
}
