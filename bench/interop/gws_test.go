package interop

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lxzan/gws"

	"example.com/eddy/internal/testing/assert"
)

var gwsLibrary = library{
	listen: func(t *testing.T, o options, accepted chan<- conn) string {
		events := gwsEvents(newEvents())
		upgrader := gws.NewUpgrader(events, &gws.ServerOption{CheckUtf8Enabled: true, PermessageDeflate: gwsDeflate(o), SubProtocols: o.subprotocols})
		return startHTTP(t, o, httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c, err := upgrader.Upgrade(w, r); err == nil {
				accepted <- gwsConn(c, events)
			}
		})))
	},
	dial: func(t *testing.T, o options, url string) conn {
		events := gwsEvents(newEvents())
		c, _, err := gws.NewClient(events, &gws.ClientOption{
			Addr: url, CheckUtf8Enabled: true, PermessageDeflate: gwsDeflate(o), TlsConfig: cert.Client(), HandshakeTimeout: testTimeout,
			RequestHeader: http.Header{"Sec-Websocket-Protocol": {strings.Join(o.subprotocols, ", ")}},
		})
		assert.OK(t, err)
		return gwsConn(c, events)
	},
}

// gwsDeflate asks for context takeover, which Eddy must decline. With that gws would shrink its windows to 12
// bits: as a client it then gets no compression, and as a server it answers with a parameter that was not offered.
func gwsDeflate(o options) gws.PermessageDeflate {
	return gws.PermessageDeflate{
		Enabled: o.deflate, PoolSize: 1,
		ServerContextTakeover: true, ClientContextTakeover: true, ServerMaxWindowBits: 15, ClientMaxWindowBits: 15,
	}
}

func gwsConn(c *gws.Conn, events gwsEvents) conn {
	go c.ReadLoop()
	return conn{
		subprotocol: c.SubProtocol(),
		events:      events,
		send: func(e event) error {
			if e.op == opClose {
				return c.WriteClose(uint16(e.code), []byte(e.data))
			}
			return c.WriteMessage(gws.Opcode(e.op), []byte(e.data))
		},
		sendInParts: func(e event) error { return c.WriteFile(gws.Opcode(e.op), strings.NewReader(e.data)) },
	}
}

type gwsEvents chan event

func (gwsEvents) OnOpen(*gws.Conn) {}

func (e gwsEvents) OnPing(_ *gws.Conn, payload []byte) { e <- event{op: opPing, data: string(payload)} }

func (e gwsEvents) OnPong(_ *gws.Conn, payload []byte) { e <- event{op: opPong, data: string(payload)} }

func (e gwsEvents) OnMessage(_ *gws.Conn, m *gws.Message) {
	defer m.Close()
	e <- event{op: int(m.Opcode), data: m.Data.String()}
}

func (e gwsEvents) OnClose(_ *gws.Conn, err error) {
	if closed, ok := errors.AsType[*gws.CloseError](err); ok {
		e <- event{opClose, int(closed.Code), string(closed.Reason)}
	} else {
		e <- failure(err)
	}
}
