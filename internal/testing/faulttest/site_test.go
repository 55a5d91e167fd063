//go:build eddydebug

package faulttest

import (
	"time"

	"example.com/eddy"
	"example.com/eddy/eddytest/sim"
	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/stream"
	"example.com/eddy/web"
)

// A site is an HTTP server, perhaps behind a gateway.
type site struct {
	*run
	url     string // without the scheme's first letters, as in "s://gateway"
	gateway bool
	servers []*sim.Host
	loops   []*eddy.Loop        // all that they have had
	closed  map[*eddy.Loop]bool // which a loop that has crashed never is
}

func (r *run) addSite(handler web.Handler) *site {
	s := &site{run: r, gateway: r.chance(0.4), closed: make(map[*eddy.Loop]bool)}
	s.addServer("origin", handler)
	if s.gateway {
		s.addServer("gateway", assert.Must(web.ReverseProxy("http"+s.url, web.ProxyConfig{
			Client: r.clientConfig(),
			OnError: func(w web.Writer, _ web.Request, err error) {
				r.note("the gateway's request fails: %v", err)
				r.needHarm("the gateway's request", err)
				if w.Started() {
					w.Abort(err)
				} else {
					w.Text(502, "")
				}
			},
		})))
	}
	return s
}

func (r *run) clientConfig() web.ClientConfig {
	c := web.ClientConfig{TLS: r.clientTLS(), MaxConns: oneOf(r.random, 0, 0, 1, 2), ConnTimeout: patience, HeadTimeout: patience}
	if r.harms(0.1, "the client has short timeouts") {
		c.HeadTimeout, c.BodyTimeout, c.WriteTimeout, c.IdleTimeout = r.delay(), r.delay(), r.delay(), r.delay()
	}
	return c
}

// patience replaces the timeouts that a slow network alone could exceed.
const patience = 10 * time.Minute

func (s *site) addServer(name string, handler web.Handler) {
	config := web.Config{OnPanic: s.onPanic}
	if s.url = "://" + name; s.chance(0.07) {
		config.TLS, s.url = s.cert.Server(), "s"+s.url+":80"
	}
	if s.harms(0.1, name+" has short timeouts") {
		config.HeadTimeout, config.BodyTimeout, config.WriteTimeout, config.IdleTimeout = s.delay(), s.delay(), s.delay(), s.delay()
	}
	if s.chance(0.85) {
		s.servers = append(s.servers, s.addHost(name, func(loop *eddy.Loop) error {
			s.started(assert.Must(web.Listen(loop, "tcp", ":80", handler, config)), loop)
			return runPastFailedPolls(loop.RunForever)
		}))
		return
	}
	config.Server.Listen.ReusePort = s.chance(0.5)
	h := s.sim.AddGroupHost(name, 2, s.hostConfig(), func(g *eddy.Group) error {
		for _, loop := range g.Loops() {
			s.injectFaults(loop, false) // a failed poll would end the group
		}
		s.started(assert.Must(web.ListenGroup(g, "tcp", ":80", handler, config)), g.Loops()...)
		return nil
	})
	s.servers, s.hosts = append(s.servers, h), append(s.hosts, h)
}

func (s *site) started(srv *stream.Server, loops ...*eddy.Loop) {
	s.loops = append(s.loops, loops...)
	for _, loop := range loops {
		cleanup := new(eddy.Cleanup)
		cleanup.Init(loop, func() { s.closed[loop] = true })
		cleanup.Start()
	}
	if s.harms(0.05, "a shutdown will come") {
		loops[0].After(s.delay(), func() { srv.BeginShutdown(s.delay(), func(error) {}) })
	}
}

// stop closes the loops that have not crashed.
func (s *site) stop() {
	for _, loop := range s.loops {
		loop.Stop()
	}
	s.sim.RunFor(0)
}
