package interop

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	gorilla "github.com/gorilla/websocket"

	"example.com/eddy/internal/testing/assert"
)

// Gorilla sends a fragment whenever its buffer is full.
const gorillaBuffer = 1001

var gorillaLibrary = library{
	listen: func(t *testing.T, o options, accepted chan<- conn) string {
		upgrader := gorilla.Upgrader{EnableCompression: o.deflate, Subprotocols: o.subprotocols, WriteBufferSize: gorillaBuffer}
		return startHTTP(t, o, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c, err := upgrader.Upgrade(w, r, nil); err == nil {
				accepted <- gorillaConn(c)
			}
		})))
	},
	dial: func(t *testing.T, o options, url string) conn {
		dialer := gorilla.Dialer{EnableCompression: o.deflate, Subprotocols: o.subprotocols, WriteBufferSize: gorillaBuffer, TLSClientConfig: cert.Client()}
		c, _, err := dialer.Dial(url, nil)
		assert.OK(t, err)
		return gorillaConn(c)
	},
}

func gorillaConn(c *gorilla.Conn) conn {
	events := newEvents()
	report := func(op int) func(string) error {
		return func(payload string) error {
			events <- event{op: op, data: payload}
			return nil
		}
	}
	c.SetPingHandler(report(opPing))
	c.SetPongHandler(report(opPong))
	go func() {
		defer c.Close()
		op, data, err := c.ReadMessage()
		for ; err == nil; op, data, err = c.ReadMessage() {
			events <- event{op: op, data: string(data)}
		}
		if closed, ok := errors.AsType[*gorilla.CloseError](err); ok {
			events <- event{opClose, closed.Code, closed.Text}
		} else {
			events <- failure(err)
		}
	}()
	return conn{
		subprotocol: c.Subprotocol(),
		events:      events,
		send: func(e event) error {
			if e.op == opClose {
				return c.WriteMessage(opClose, gorilla.FormatCloseMessage(e.code, e.data))
			}
			return c.WriteMessage(e.op, []byte(e.data))
		},
		sendInParts: func(e event) error {
			w, err := c.NextWriter(e.op)
			if err != nil {
				return err
			}
			_, err = io.WriteString(w, e.data)
			return errors.Join(err, w.Close())
		},
	}
}
