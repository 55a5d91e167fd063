package main

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

// callsAtOnce is how many requests a client keeps under way.
const callsAtOnce = 8

func httpClientRows() (rows []row) {
	for _, size := range []int{1 << 10, 1 << 20} {
		body, name := text(size), sizeName(size)
		rows = append(rows,
			callRow("http/client/get/"+name, "http://", httpServer(nil, writing(body)), http.MethodGet, nil, body),
			callRow("http/client/post/"+name, "http://", httpServer(nil, checkingBody(body, receipt)), http.MethodPost, body, receipt),
			callRow("https/client/get/"+name, "https://", httpServer(serverTLS, writing(body)), http.MethodGet, nil, body))
	}
	return rows
}

func (t *trial) newTransport(config *tls.Config) *http.Transport {
	transport := &http.Transport{TLSClientConfig: config, MaxIdleConnsPerHost: callsAtOnce}
	t.atEnd(transport.CloseIdleConnections)
	return transport
}

func callRow(name, scheme string, origin server, method string, body, reply []byte) row {
	ours := client(func(t *trial, address string) func(int) {
		loop := t.newLoop()
		c := assert.Must(web.NewClient(loop, web.ClientConfig{TLS: clientTLS}))
		return t.shareOutOn(loop, callsAtOnce, func(done func()) {
			c.Do(t.ctx, web.ClientRequest{Method: method, URL: scheme + address, Body: body}, func(response web.Response, err error) {
				must(err)
				want(response.Status(), http.StatusOK)
				wantBytes(response.Body(), reply)
				done()
			})
		})
	})
	theirs := client(func(t *trial, address string) func(int) {
		c := &http.Client{Transport: t.newTransport(clientTLS)}
		return shareOut(callsAtOnce, func() func() {
			return func() {
				response := assert.Must(c.Do(assert.Must(http.NewRequest(method, scheme+address, bytes.NewReader(body)))))
				defer response.Body.Close()
				want(response.StatusCode, http.StatusOK)
				wantBytes(assert.Must(io.ReadAll(response.Body)), reply)
			}
		})
	})
	return row{name: name, against: "`http.Client`", origin: origin, eddy: ours.ofOrigin, standard: theirs.ofOrigin}
}
