package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"example.com/eddy/internal/testing/testcert"
)

const (
	minLimit         = 64              // below it the steady clients alone might reach the limit
	minSurgeGap      = 2 * time.Second // a short run has fewer surges than samples
	surgesPerRestart = 10
)

// files are the pieces that the sites serve from the disk: one that is copied, and two that are not.
var files = []piece{{1, 5000}, {2, 100000}, {3, maxFlood}}

// A webSoak disturbs the servers of a run with -web.
type webSoak struct {
	options
	fail                    func(error)
	clients                 *webClients
	site, gateway, upstream *process

	surges, restarts int
	atLimit          time.Duration
}

func soakWeb(ctx context.Context, fail func(error), o options) (summary string, err error) {
	if o.limit < minLimit+4*o.loops {
		return "", fmt.Errorf("-limit must be at least %d, and 4 for each loop", minLimit)
	}
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for _, file := range files {
		if err := os.WriteFile(filepath.Join(dir, file.String()), file.bytes(), 0o600); err != nil {
			return "", err
		}
	}
	cert := testcert.New()
	s := &webSoak{
		options: o, fail: fail,
		site: newProcess(siteRole, o, cert, fail), gateway: newProcess(gatewayRole, o, cert, fail), upstream: newProcess(upstreamRole, o, cert, fail),
	}
	for _, p := range []*process{s.site, s.upstream, s.gateway} {
		p.Limit, p.Files, p.Upstream = o.limit, dir, s.upstream.Addresses
		if err := p.start(ctx); err != nil {
			return "", err
		}
		defer p.kill()
	}
	s.clients = newWebClients(o, cert.Client())
	defer s.clients.pace.Stop()
	leave := s.startClients(ctx, o.conns/2, s.site, s.gateway)
	disturb := func(round int) error {
		if round%(1+int(minSurgeGap/(o.interval()+1))) != 0 {
			return nil
		}
		return s.surge(ctx)
	}
	if err := watch(ctx, o, s.servers(), disturb, leave); err != nil {
		fail(err) // before the clients find their servers gone
		return "", err
	}
	return fmt.Sprintf("%d surges held each server at its limit for %v in all; %d restarts; %v",
		s.surges, s.atLimit.Round(time.Millisecond), s.restarts, s.clients), nil
}

func (s *webSoak) servers() []*process { return []*process{s.site, s.gateway, s.upstream} }

// startClients starts count clients for each of the servers.
func (s *webSoak) startClients(ctx context.Context, count int, servers ...*process) (leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	var leaves []func()
	for _, p := range servers {
		to := target{p.Role, p.Addresses}
		leaves = append(leaves, startClients(ctx, s.fail, count, func(ctx context.Context) error { return s.clients.run(ctx, to) }))
	}
	return func() {
		cancel()
		for _, leave := range leaves {
			leave()
		}
	}
}

// surge gives each server more clients than it has descriptors, for two thirds of an interval. Samples are taken
// between surges, since a count of descriptors that is at its limit could not grow.
func (s *webSoak) surge(ctx context.Context) error {
	began := time.Now()
	failedBefore := map[*process]uint64{}
	for _, p := range s.servers() {
		before, err := p.measure()
		if err != nil {
			return err
		}
		failedBefore[p] = before.FailedAccepts
	}
	s.clients.surge.begin()
	leave := s.startClients(ctx, s.limit+s.limit/8, s.servers()...)
	if err := s.awaitAll(func(p *process, now sample) error {
		if now.FailedAccepts == failedBefore[p] {
			return errors.New("the load has not reached the descriptor limit")
		}
		return nil
	}); err != nil {
		return err
	}
	reached := time.Now()
	sleep(ctx, time.Until(began.Add(s.interval()*2/3)))
	s.atLimit += time.Since(reached)

	// Of four restarts, two come at the limit and two after it.
	restartDue := s.surges%surgesPerRestart == 0
	s.surges++
	if restartDue && s.restarts%4 < 2 {
		restartDue = false
		if err := s.restart(ctx); err != nil {
			return err
		}
	}
	leave()
	if err := s.awaitAll(func(_ *process, now sample) error {
		if now.Open > s.limit/4 {
			return fmt.Errorf("stall: %d streams are open after a surge", now.Open)
		}
		return nil
	}); err != nil {
		return err
	}
	s.clients.surge.end()
	if restartDue {
		return s.restart(ctx)
	}
	return nil
}

func (s *webSoak) awaitAll(check func(*process, sample) error) error {
	for _, p := range s.servers() {
		if _, err := p.await(func(now sample) error { return check(p, now) }); err != nil {
			return err
		}
	}
	return nil
}

// restart kills the upstream and shuts it down by turns, and starts it again after a moment.
func (s *webSoak) restart(ctx context.Context) error {
	s.clients.restart.begin()
	defer s.clients.restart.end()
	if s.restarts%2 == 0 {
		s.upstream.kill()
	} else {
		s.upstream.shutDown()
	}
	s.restarts++
	sleep(ctx, s.interval()/30)
	idle := s.upstream.before // the new process has clients from its start
	if err := s.upstream.start(ctx); err != nil {
		return err
	}
	s.upstream.before = idle
	_, err := s.gateway.measure() // so that it has seen its old connections close
	return err
}
