package stream

import (
	"sync"
	"sync/atomic"

	"example.com/eddy"
	"example.com/eddy/internal/queue"
)

// A serverShard is a server's part on one loop.
type serverShard struct {
	server *Server
	loop   *eddy.Loop

	openNext, resume func() // bound once, so that posting them allocates nothing

	// These belong to the loop.
	settings               *settings
	listener               *Listener // nil if another loop accepts for this one
	next                   int       // the shard that gets the next connection
	shuttingDown, aborting bool

	unclaimed atomic.Pointer[listenSocket] // whoever takes it, the loop or a shutdown, closes it

	mu    sync.Mutex
	inbox queue.FIFO[acceptedConn] // each has one post on its way

	open     atomic.Int64
	accepted atomic.Uint64
	failed   atomic.Uint64
	bytes    [2]atomic.Uint64 // read, written
	_        [128]byte        // keeps the next shard off their cache line
}

func newServerShard(srv *Server, loop *eddy.Loop) *serverShard {
	shard := &serverShard{server: srv, loop: loop}
	shard.openNext = func() {
		shard.mu.Lock()
		conn := shard.inbox.Pop()
		shard.mu.Unlock()
		conn.open(shard.settings)
	}
	shard.resume = func() {
		if shard.listener != nil {
			shard.listener.Resume()
		}
	}
	return shard
}

func (shard *serverShard) start() {
	shard.settings = &settings{Config: shard.server.config.Listen.Stream, loopState: loopStates.Get(shard.loop), shard: shard, accepted: true}
}

func (shard *serverShard) listen() {
	if socket := shard.unclaimed.Swap(nil); socket != nil {
		shard.listener = newListener(shard.settings, socket, shard.server.config.Listen)
	}
}

func (shard *serverShard) closeListener() {
	if shard.listener != nil {
		_ = shard.listener.Close()
	}
}

// assign gives connections to the loops round-robin, unless the kernel has chosen this one.
func (shard *serverShard) assign(conn acceptedConn) {
	srv, to := shard.server, shard
	srv.accepting.add()
	if len(srv.sockets) == 1 {
		to, shard.next = srv.shards[shard.next], (shard.next+1)%len(srv.shards)
	}
	if to != shard {
		err := to.post(conn)
		if err == nil {
			return
		}
	}
	conn.open(shard.settings)
}

func (shard *serverShard) post(conn acceptedConn) error {
	shard.mu.Lock()
	defer shard.mu.Unlock()
	err := shard.loop.Remote().Deliver(shard.openNext)
	if err == nil {
		shard.inbox.Push(conn)
	}
	return err
}

// add counts the stream of an assigned connection, or with nil the failure to make one. The caller
// calls finishAccept afterwards.
func (shard *serverShard) add(s *Stream) {
	if s == nil {
		shard.server.releaseConn()
		return
	}
	shard.server.streams.add()
	shard.accepted.Add(1)
	shard.open.Add(1)
}

// finishAccept follows the program's function for a new connection.
func (shard *serverShard) finishAccept(s *Stream) {
	if s != nil {
		shard.applyShutdown(s)
	}
	shard.server.accepting.done()
}

func (shard *serverShard) remove(s *Stream) {
	if s.settings.accepted {
		shard.open.Add(-1)
		shard.server.releaseConn()
	}
	shard.server.streams.done()
}

// joinServerOf makes s part of the same server as member, if that has one.
func (s *Stream) joinServerOf(member *Stream) {
	if shard := member.settings.shard; shard != nil && s.settings.shard == nil && s.phase != reported && member.phase != reported {
		s.ownSettings().shard = shard
		shard.join(s)
	}
}

// join counts a stream that the server has not accepted itself.
func (shard *serverShard) join(s *Stream) {
	shard.server.streams.add()
	shard.applyShutdown(s)
}

func (s *Stream) countForServer(d Direction, n int) {
	if s.settings.accepted {
		s.settings.shard.bytes[d.index()].Add(uint64(n))
	}
}

// applyShutdown brings s to the stage that the server's shutdown has reached.
func (shard *serverShard) applyShutdown(s *Stream) {
	if shard.aborting {
		if !s.bottom().isEnded() {
			shard.server.aborted.Store(true)
		}
		s.abort(ErrShutdown)
	} else if shard.shuttingDown {
		s.markDue(dueShutdown)
		s.schedule()
	}
}

// shutDown begins the shutdown or, with abort, ends its grace period.
func (shard *serverShard) shutDown(abort bool) {
	shard.shuttingDown, shard.aborting = true, shard.aborting || abort
	for _, s := range shard.settings.loopState.streams.newestFirst() {
		if s.settings.shard == shard {
			shard.applyShutdown(s)
		}
	}
}
