package web

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

// Why a client's request fails, besides the errors that it shares with a server.
var (
	ErrTooManyWaiting   = errors.New("web: more requests wait for a connection than ClientConfig.MaxWaiting")
	ErrTooManyRedirects = errors.New("web: more than 10 redirects")

	// ErrConnTimeout matches [os.ErrDeadlineExceeded].
	ErrConnTimeout = fmt.Errorf("web: no connection within ClientConfig.ConnTimeout: %w", os.ErrDeadlineExceeded)
)

// ClientConfig holds a client's settings. The zero value is the right one for most programs.
type ClientConfig struct {
	// TLS is for https, also to a proxy. By default the system's roots are trusted. Only http/1.1 is offered.
	TLS *tls.Config

	// Proxy returns the http or https proxy for an origin, which is a URL with just a scheme and a host, or nil for
	// none. The answer holds while there are connections to that origin. The default follows
	// [http.ProxyFromEnvironment].
	Proxy func(origin *url.URL) (*url.URL, error)

	// Jar, if set, keeps the cookies of responses and adds them to requests. It is called on the loop.
	Jar http.CookieJar

	// MaxHead and MaxFields bound a response's head, and again its trailers: see [ErrHeadTooLarge]. The defaults
	// are 256 KiB and 1,000.
	MaxHead, MaxFields int

	// MaxBody is the longest body that is collected, after decoding: see [ErrBodyTooLarge]. The default is 32 MiB.
	// One over 64 KiB also fails, with [stream.ErrMemoryLimit], if the bodies that its loop's clients are collecting
	// would pass the MaxLoopMemory in Dial.
	MaxBody int

	// MaxConns is how many connections to one origin may be open, MaxIdle how many of those may be unused, and
	// MaxWaiting how many requests may wait for one. The defaults are 256, 64 and 4,096.
	MaxConns, MaxIdle, MaxWaiting int

	// MaxIdleTotal is how many connections to all origins may be unused. Past it, those of the origin that was
	// used longest ago are closed. The default is 1,024, or MaxIdle if that is more.
	MaxIdleTotal int

	// ConnTimeout is how long a request waits for a connection: in the queue, and for the dial, the tunnel and
	// the handshake. The default is 60 s.
	ConnTimeout time.Duration

	// HeadTimeout is the time for the whole head of the response, from when the request has been sent: see
	// [ErrHeadTimeout]. The default is 60 s.
	HeadTimeout time.Duration

	// BodyTimeout is how long the response's body may bring no byte once the request has been sent, and
	// WriteTimeout how long the server may take none of the request: see [ErrBodyTimeout] and [ErrWriteTimeout].
	// The defaults are 60 s. To bound a whole request, give it a context.
	BodyTimeout, WriteTimeout time.Duration

	// IdleTimeout is how long an unused connection is kept. The default is 30 s.
	IdleTimeout time.Duration

	// Dial is the configuration of the connections. Its Timeout is ConnTimeout by default.
	Dial stream.DialConfig
}

func (c ClientConfig) withDefaults() (ClientConfig, error) {
	if min(c.MaxHead, c.MaxFields, c.MaxBody, c.MaxConns, c.MaxIdle, c.MaxWaiting, c.MaxIdleTotal) < 0 ||
		min(c.ConnTimeout, c.HeadTimeout, c.BodyTimeout, c.WriteTimeout, c.IdleTimeout) < 0 {
		return c, errors.New("web: the fields of ClientConfig must not be negative")
	}
	c.TLS = onlyHTTP1(cmp.Or(c.TLS, new(tls.Config)))
	if c.Proxy == nil {
		c.Proxy = func(origin *url.URL) (*url.URL, error) { return http.ProxyFromEnvironment(&http.Request{URL: origin}) }
	}
	c.MaxHead, c.MaxFields, c.MaxBody = cmp.Or(c.MaxHead, 256<<10), cmp.Or(c.MaxFields, 1000), cmp.Or(c.MaxBody, 32<<20)
	c.MaxConns, c.MaxIdle, c.MaxWaiting = cmp.Or(c.MaxConns, 256), cmp.Or(c.MaxIdle, 64), cmp.Or(c.MaxWaiting, 4096)
	c.MaxIdleTotal = cmp.Or(c.MaxIdleTotal, max(1024, c.MaxIdle))
	for _, timeout := range []*time.Duration{&c.ConnTimeout, &c.HeadTimeout, &c.BodyTimeout, &c.WriteTimeout} {
		*timeout = cmp.Or(*timeout, time.Minute)
	}
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 30*time.Second)
	c.Dial.Timeout, c.Dial.Stream.ReadLow = cmp.Or(c.Dial.Timeout, c.ConnTimeout), 0
	return c, nil
}

// A Client makes requests on one loop, and belongs to it. It keeps connections for later requests, follows
// redirects, and decodes gzip. Requests keep the loop alive, and idle connections do not. It needs no closing:
// closing the loop ends its requests with [eddy.ErrClosed], and those made from then on are dropped.
type Client struct {
	calls  *callSet
	config ClientConfig
	limits http1.Limits
	pools  map[poolKey]*connPool // those with a connection
	byUse  list.List             // of the same, the one that was used last at the back
	idle   int                   // connections
}

// NewClient returns a client on loop. For a group of loops, keep one for each in an [eddy.Local].
func NewClient(loop *eddy.Loop, config ClientConfig) (*Client, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	return newClient(loop, config), nil
}

func newClient(loop *eddy.Loop, config ClientConfig) *Client {
	return &Client{calls: callSets.Get(loop), config: config, limits: http1.Limits{Bytes: config.MaxHead, Fields: config.MaxFields}, pools: map[poolKey]*connPool{}}
}

// A ClientRequest is what a client is to send. It is copied, so the caller may change or reuse it at once.
type ClientRequest struct {
	Method string // the default is GET; CONNECT is refused

	// URL is absolute, with the scheme http or https and a host in ASCII. Its path and query are sent as they
	// are, so they must be escaped already. A user and a password become an Authorization field.
	URL string

	// Header is sent in the order of its names. The client writes Content-Length and Transfer-Encoding, and
	// refuses them here. It adds Host and User-Agent unless they are given. These fields change what it does:
	//
	//   - With Accept-Encoding or Range, gzip is neither asked for nor decoded.
	//   - With Expect: 100-continue, the body waits until the server asks for it, or for a second.
	//   - With Upgrade, a response of 101 is accepted: see [Response.Hijack]. Connection must list upgrade.
	Header http.Header

	Body []byte
}

// Get is Do for a GET of url.
func (c *Client) Get(ctx context.Context, url string, done func(Response, error)) Call {
	return c.Do(ctx, ClientRequest{URL: url}, done)
}

// Do makes a request, and returns at once. Later, on the loop, done runs exactly once: with the whole response,
// whatever its status, or with a [*url.Error] and the response's head if that had arrived. The response works
// until done returns.
//
// A request that is not valid fails with [ErrInvalid], and none of it is sent. If ctx ends first, the request
// fails with its cause. If a connection that was used before fails without a byte of the response, the request is
// sent once more on a new one, provided that its method is idempotent or none of it had been sent.
func (c *Client) Do(ctx context.Context, req ClientRequest, done func(Response, error)) Call {
	x := c.newCall("Client.Do", done)
	x.length = int64(len(req.Body))
	x.payload.Write(req.Body)
	return x.begin(ctx, x.setRequest(&req))
}

// Start is like Do, for a request whose body is req.Body and then what is given to [Call.Write], until
// [Call.End]. The length is that of the whole, or -1 if it is not known. The response may begin meanwhile. If it
// ends first, so does the request.
//
// The body is not kept. Once any of it has been sent the request is not retried, and a redirect that would need
// it again is returned as the response.
func (c *Client) Start(ctx context.Context, req ClientRequest, length int64, done func(Response, error)) Call {
	x := c.newCall("Client.Start", done)
	x.streamBody(length)
	err := x.setRequest(&req)
	if err == nil {
		_, err = x.handle().Write(req.Body)
	}
	return x.begin(ctx, err)
}

// CloseIdleConnections closes the connections that no request is using.
func (c *Client) CloseIdleConnections() {
	c.calls.loop.AssertOwner("Client.CloseIdleConnections")
	c.trimIdle(0)
}
