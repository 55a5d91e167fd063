package web

import (
	"cmp"
	"container/list"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"example.com/eddy"
	"example.com/eddy/web/internal/http1"
)

// A poolKey is the same for all the spellings of an origin. A client has one configuration for TLS, and the
// proxy follows from the origin, so the key needs neither.
type poolKey struct {
	scheme, host, port string
	tunnel             bool // a proxy is asked to connect, and not to forward
}

func (o origin) key() poolKey {
	host, port := o.authority, ""
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host, port = host[:colon], host[colon+1:]
	}
	if port == "" && o.secure {
		port = "443"
	}
	return poolKey{o.scheme(), strings.ToLower(host), cmp.Or(port, "80"), o.secure}
}

// A connPool is a client's connections to one origin. Calls wait only while it is at its limit and none is idle.
type connPool struct {
	client *Client
	key    poolKey
	server *url.URL // the origin, with its port
	proxy  *url.URL // with its port; nil for none

	open    int           // those that are yet to be dialled included
	idle    []*clientConn // the newest last
	waiting list.List     // of *call
	trimmer eddy.Timer
	place   *list.Element // in Client.byUse
}

// findPool tunnels an upgrade, whose fields a proxy would drop (RFC 9110, 7.6.1).
func (x *call) findPool() (*connPool, error) {
	key := x.origin.key()
	p, err := x.client.poolFor(x.origin, key)
	if err == nil && p.proxy != nil && !key.tunnel && x.upgrade != "" {
		key.tunnel = true
		return x.client.poolFor(x.origin, key)
	}
	return p, err
}

func (c *Client) poolFor(o origin, key poolKey) (*connPool, error) {
	if p := c.pools[key]; p != nil {
		return p, nil
	}
	server, err := url.Parse(o.scheme() + "://" + o.authority)
	if err != nil || !http1.IsTarget(server.Host) || strings.ContainsFunc(server.Host, func(r rune) bool { return r > '~' }) {
		return nil, errURLHost // for what its escapes stand for
	}
	p := &connPool{client: c, key: key, server: withPort(server)}
	switch proxy, err := c.config.Proxy(server); {
	case err != nil:
		return nil, err
	case proxy == nil:
	case proxy.Scheme != "http" && proxy.Scheme != "https":
		return nil, fmt.Errorf("web: a proxy that is neither http nor https: %w", errors.ErrUnsupported)
	default:
		p.proxy = withPort(proxy)
	}
	p.trimmer.Init(c.calls.loop, p.trim)
	p.trimmer.SetKeepLoopAlive(false)
	return p, nil
}

func withPort(u *url.URL) *url.URL {
	port := origin{u.Scheme == "https", u.Host}.key().port
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: net.JoinHostPort(u.Hostname(), port)}
}

func (x *call) findConn() {
	p, err := x.findPool()
	config := &x.client.config
	switch {
	case x.stage == callEnded: // by the function that names the proxy
	case err != nil:
		x.fail(err)
	case len(p.idle) > 0:
		newest := len(p.idle) - 1
		x.attach(p.idle[newest])
		p.removeIdle(newest)
	case p.open < config.MaxConns:
		if p.open++; p.open == 1 {
			x.client.pools[p.key], p.place = p, x.client.byUse.PushBack(p)
		}
		x.attach(&clientConn{pool: p})
	case p.waiting.Len() < config.MaxWaiting:
		x.stage, x.pool, x.queued = callQueued, p, p.waiting.PushBack(x)
	default:
		x.fail(ErrTooManyWaiting)
	}
}

func (x *call) attach(c *clientConn) {
	if c.x, x.conn, x.stage = x, c, callSendsHead; c.s == nil {
		x.stage = callDials
	}
}

func (x *call) leaveQueue() {
	x.pool.waiting.Remove(x.queued)
	x.pool, x.queued = nil, nil
}

func (p *connPool) giveToFirstWaiting(c *clientConn) {
	x := p.waiting.Front().Value.(*call)
	x.leaveQueue()
	x.attach(c)
	x.schedule()
}

// reuse takes back a connection that is fit for another request.
func (p *connPool) reuse(c *clientConn) {
	config := &p.client.config
	c.x, c.used = nil, true
	c.configure(restingTimeouts(config), false, false)
	if p.waiting.Len() > 0 {
		p.giveToFirstWaiting(c)
		return
	}
	c.idleUntil, p.idle = p.trimmer.Loop().Now().Add(config.IdleTimeout), append(p.idle, c)
	p.trimmer.StartAt(c.idleUntil)
	p.client.idle++
	p.client.byUse.MoveToBack(p.place)
	if len(p.idle) > config.MaxIdle || p.client.idle > config.MaxIdleTotal {
		p.trimmer.Feed() // not at once: the callbacks of this iteration often make as many new requests
	}
}

// vacate frees the place of a connection that is gone.
func (p *connPool) vacate() {
	if p.waiting.Len() > 0 {
		p.giveToFirstWaiting(&clientConn{pool: p})
		return
	}
	if p.open--; p.open == 0 {
		p.trimmer.Stop()
		delete(p.client.pools, p.key)
		p.client.byUse.Remove(p.place)
	}
}

func (p *connPool) removeIdle(at int) {
	p.idle = slices.Delete(p.idle, at, at+1)
	p.client.idle--
}

// trimIdle closes idle connections until no more than limit are left.
func (c *Client) trimIdle(limit int) {
	for c.idle > limit {
		if p := c.byUse.Front().Value.(*connPool); len(p.idle) > 0 {
			p.dropIdle(p.idle[0])
		} else {
			c.byUse.MoveToBack(p.place) // all of its connections are in use
		}
	}
}

func (p *connPool) dropIdle(c *clientConn) {
	p.removeIdle(slices.Index(p.idle, c))
	c.close()
	p.vacate()
}

// trim closes the idle connections that are too many or too old.
func (p *connPool) trim() {
	defer p.client.trimIdle(p.client.config.MaxIdleTotal)
	for len(p.idle) > 0 {
		oldest := p.idle[0]
		if len(p.idle) <= p.client.config.MaxIdle && oldest.idleUntil > p.trimmer.Loop().Now() {
			p.trimmer.ResetAt(oldest.idleUntil)
			return
		}
		p.dropIdle(oldest)
	}
}
