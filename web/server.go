package web

import (
	"cmp"
	"crypto/tls"
	"errors"
	"log"
	"time"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/web/internal/http1"
)

const (
	// maxWaiting is how much input may wait behind a request that is not finished.
	maxWaiting = 64 << 10

	// largeRead is the default MaxRead of streams that carry bulk. A long message that comes in one read is handled
	// while it is in the processor's cache, and needs no memory of its own. It is also the most that can be passed on uncopied.
	largeRead = 256 << 10
)

// A Handler answers a request. It runs on the connection's loop once the head is in, and must not block.
// If it returns without ending the reply, the request stays open for a later callback to finish.
type Handler func(w Writer, r Request)

// Config holds a server's settings. The zero value is the right one for most programs.
type Config struct {
	// TLS, if set, makes it a server of HTTPS. It offers only http/1.1.
	TLS *tls.Config

	// MaxHead and MaxFields bound a request's head, and again its trailers. Past them it is refused with
	// 414 or 431. The defaults are 32 KiB and 100.
	MaxHead, MaxFields int

	// MaxBody is the longest body that [Request.Collect] takes. Past it the request is refused with 413. The
	// default is 4 MiB.
	MaxBody int

	// HeadTimeout is the time for a whole head, from when the connection is accepted or from the first
	// byte of a later request. The default is 10 s.
	HeadTimeout time.Duration

	// BodyTimeout is how long a body that is being read may bring no byte, and WriteTimeout how long the
	// client may take none of a reply. The defaults are 60 s.
	BodyTimeout, WriteTimeout time.Duration

	// IdleTimeout is how long a connection is kept between requests. The default is 75 s.
	IdleTimeout time.Duration

	// Log, if set, runs at the end of every request, as for an access log. A request that was refused for
	// its head shows only what could be parsed of it. Log may run on several loops at once.
	Log func(r Request, outcome Outcome)

	// OnPanic is told of a panic in a handler or its callbacks, which ends only that connection. By default
	// it is printed by package log.
	OnPanic func(*eddy.PanicError)

	// Server is the configuration of the listener and its streams. The streams do not read ahead, and their
	// read marks apply only once they are upgraded. Their MaxRead is 256 KiB by default, though until
	// then a read takes 64 KiB at most.
	Server stream.ServerConfig
}

func (c Config) withDefaults() (Config, error) {
	if min(c.MaxHead, c.MaxFields, c.MaxBody) < 0 || min(c.HeadTimeout, c.BodyTimeout, c.WriteTimeout, c.IdleTimeout) < 0 {
		return c, errors.New("web: the fields of Config must not be negative")
	}
	if t := c.TLS; t != nil {
		if len(t.Certificates) == 0 && t.GetCertificate == nil && t.GetConfigForClient == nil {
			return c, errors.New("web: Config.TLS needs Certificates, GetCertificate or GetConfigForClient")
		}
		c.TLS = onlyHTTP1(t)
	}
	c.MaxHead = cmp.Or(c.MaxHead, 32<<10)
	c.MaxFields = cmp.Or(c.MaxFields, 100)
	c.MaxBody = cmp.Or(c.MaxBody, 4<<20)
	c.HeadTimeout = cmp.Or(c.HeadTimeout, 10*time.Second)
	c.BodyTimeout = cmp.Or(c.BodyTimeout, time.Minute)
	c.WriteTimeout = cmp.Or(c.WriteTimeout, time.Minute)
	c.IdleTimeout = cmp.Or(c.IdleTimeout, 75*time.Second)
	if c.OnPanic == nil {
		c.OnPanic = func(p *eddy.PanicError) { log.Printf("web: %v\n%s", p, p.Stack) }
	}
	return c, nil
}

// onlyHTTP1 returns a copy of config that offers no other protocol, whichever configuration a client gets.
func onlyHTTP1(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"}
	if choose := config.GetConfigForClient; choose != nil {
		config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen != nil {
				chosen = onlyHTTP1(chosen)
			}
			return chosen, err
		}
	}
	return config
}

// Listen returns a server on loop that gives each request to handler. The network and the address are as
// [stream.Listen] takes them. It serves while the loop runs, until it is shut down.
func Listen(loop *eddy.Loop, network, address string, handler Handler, config Config) (*stream.Server, error) {
	return listen(handler, config, func(c stream.ServerConfig) (*stream.Server, error) {
		return stream.ListenLoop(loop, network, address, c)
	})
}

// ListenGroup is like [Listen], for all the loops of g. The handler then runs on several goroutines at once.
func ListenGroup(g *eddy.Group, network, address string, handler Handler, config Config) (*stream.Server, error) {
	return listen(handler, config, func(c stream.ServerConfig) (*stream.Server, error) {
		return stream.ListenGroup(g, network, address, c)
	})
}

func listen(handler Handler, config Config, open func(stream.ServerConfig) (*stream.Server, error)) (*stream.Server, error) {
	accept, err := Acceptor(handler, config)
	if err != nil {
		return nil, err
	}
	streams := &config.Server.Listen.Stream
	streams.ReadLow, streams.ReadHigh, streams.NoReadAhead = 0, maxWaiting, true
	streams.MaxRead = cmp.Or(streams.MaxRead, largeRead)
	srv, err := open(config.Server)
	if err == nil {
		srv.Serve(accept)
	}
	return srv, err
}

// Acceptor returns a function that serves HTTP on a stream, beginning with any input that it holds. It is
// for streams that [Listen] does not make: those of an adopted listener, a pair in a test, or what follows
// a PROXY header. Any loop may call it with a stream of its own.
func Acceptor(handler Handler, config Config) (func(*stream.Stream), error) {
	if handler == nil {
		misuse("Acceptor", "the handler must not be nil")
	}
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	shards := eddy.NewLocal(func(loop *eddy.Loop) *shard {
		sh := &shard{loop: loop, handler: handler, config: &config, limits: http1.Limits{Bytes: config.MaxHead, Fields: config.MaxFields}}
		sh.runner.Init(loop, sh.runReady)
		return sh
	}, (*shard).runReady)
	return func(s *stream.Stream) { shards.Get(s.Loop()).accept(s) }, nil
}
