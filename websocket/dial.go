package websocket

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/eddy"
	"example.com/eddy/web"
	"example.com/eddy/websocket/internal/wire"
)

// DialConfig holds the settings of a dial. The zero value is the right one for most programs.
type DialConfig struct {
	// Conn is the configuration of the connection.
	Conn Config

	// Header holds more fields for the request, such as Authorization or Origin. Those of the handshake itself
	// are refused.
	Header http.Header

	// Client is the configuration of the request: TLS, a proxy, cookies and timeouts. Its MaxBody, for a response
	// that refuses, is 64 KiB by default.
	Client web.ClientConfig
}

// Dial begins to connect to a ws or wss URL, and returns at once. The URL is sent as it is, so escape it first. Dial
// fails only for arguments that can never work. Redirects are not followed. Once it has connected, ctx no longer matters.
//
// Later, on the loop, done runs exactly once. It is given the connection, whose Open comes next, or else an error: one
// of [web.Client.Do], or [ErrHandshake]. The response, if there was one, works until done returns.
func Dial(ctx context.Context, loop *eddy.Loop, url string, handler *Handler, config DialConfig, done func(*Conn, web.Response, error)) error {
	if done == nil {
		misuse("Dial", "done must not be nil")
	}
	set, err := newSettings("Dial", handler, &config.Conn)
	if err != nil {
		return err
	}
	d := &dialer{settings: set, subprotocols: slices.Clone(config.Conn.Subprotocols), deflate: config.Conn.Deflate, done: done}
	req, err := d.request(url, config.Header)
	if err != nil {
		return err
	}
	config.Client.MaxBody = cmp.Or(config.Client.MaxBody, 64<<10)
	config.Client.Dial.Stream.MaxRead = cmp.Or(config.Client.Dial.Stream.MaxRead, 256<<10) // as a server's
	if d.client, err = web.NewClient(loop, config.Client); err != nil {
		return err
	}
	d.start(ctx, loop, req)
	return nil
}

type dialer struct {
	settings     settings
	subprotocols []string
	deflate      bool
	accept       string // that the response must have

	client  *web.Client
	refusal eddy.Timer // bounds the wait for the body of one
	done    func(*Conn, web.Response, error)
}

func (d *dialer) request(rawURL string, extra http.Header) (req web.ClientRequest, err error) {
	scheme, rest, _ := strings.Cut(rawURL, "://")
	switch strings.ToLower(scheme) {
	case "ws":
		req.URL = "http://" + rest
	case "wss":
		req.URL = "https://" + rest
	default:
		return req, fmt.Errorf("%w URL: it does not begin with ws:// or wss://", ErrInvalid)
	}

	var random [wire.KeySize]byte
	_, _ = rand.Read(random[:]) // it never fails
	key := base64.StdEncoding.EncodeToString(random[:])
	accept, _ := wire.Accept([]byte(key))
	d.accept = string(accept[:])

	req.Header = http.Header{"Upgrade": {"websocket"}, "Connection": {"Upgrade"}, keyField: {key}, versionField: {version}}
	if len(d.subprotocols) > 0 {
		req.Header[protocolField] = []string{strings.Join(d.subprotocols, ", ")}
	}
	if d.deflate {
		req.Header[extensionsField] = []string{wire.DeflateOffer}
	}
	for name, values := range extra {
		if lower := strings.ToLower(name); lower == "upgrade" || lower == "connection" || strings.HasPrefix(lower, "sec-websocket-") {
			return req, fmt.Errorf("%w DialConfig.Header: it has Upgrade, Connection or a Sec-WebSocket field", ErrInvalid)
		}
		req.Header[name] = values
	}
	return req, nil
}

func (d *dialer) start(ctx context.Context, loop *eddy.Loop, req web.ClientRequest) {
	call := d.client.Do(ctx, req, d.answered)
	call.OnRedirect(func(web.Response, *url.URL) bool { return false })
	call.OnHead(func(web.Response) { d.refusal.Start(d.settings.closeTimeout) })
	d.refusal.Init(loop, func() { call.Cancel(nil) })
}

func (d *dialer) answered(resp web.Response, err error) {
	d.refusal.Stop()
	d.client.CloseIdleConnections()
	if failed, ok := errors.AsType[*url.Error](err); ok {
		failed.Op = "Dial"
		if rest, ok := strings.CutPrefix(failed.URL, "http"); ok {
			failed.URL = "ws" + rest
		}
	}
	var c *Conn
	switch status := resp.Status(); {
	case status != 0 && status != http.StatusSwitchingProtocols:
		err = badHandshake(fmt.Sprintf("the server answered %d, not 101", status))
	case err == nil:
		c, err = d.connect(resp)
	case status != 0:
		err = fmt.Errorf("%w: %w", ErrHandshake, err)
	}
	d.done(c, resp, err)
}

func (d *dialer) connect(resp web.Response) (*Conn, error) {
	header := resp.Header()
	var subprotocols, extensions []string
	eachElement(header, protocolField, func(name []byte) { subprotocols = append(subprotocols, string(name)) })
	eachElement(header, extensionsField, func(extension []byte) { extensions = append(extensions, string(extension)) })
	switch {
	case !hasUpgradeTokens(header):
		return nil, badHandshake("the response does not upgrade to websocket")
	case string(onlyValue(header, acceptField)) != d.accept:
		return nil, badHandshake("the response's accept value does not match the key")
	case len(subprotocols) > 1 || len(subprotocols) == 1 && !slices.Contains(d.subprotocols, subprotocols[0]):
		return nil, badHandshake(fmt.Sprintf("the server chose a subprotocol that was not offered: %.200q", strings.Join(subprotocols, ", ")))
	case len(extensions) > 1 || len(extensions) == 1 && (!d.deflate || !wire.IsDeflateAnswer([]byte(extensions[0]))):
		return nil, badHandshake(fmt.Sprintf("the server chose an extension, or terms of one, that were not offered: %.200q", strings.Join(extensions, ", ")))
	}
	s, err := resp.Hijack()
	if err != nil {
		return nil, err
	}
	d.settings.subprotocol, d.settings.rules.Deflate = cmp.Or(subprotocols...), len(extensions) == 1
	return newConn(s, d.settings), nil
}
