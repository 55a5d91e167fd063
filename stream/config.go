package stream

import (
	"cmp"
	"errors"
	"time"

	"example.com/eddy"
)

const defaultMaxRead = 64 << 10

// Config holds a stream's marks and limits. A field left zero takes its default, and the zero value
// is the right one for most programs.
type Config struct {
	// ReadLow is how much input there must be for Data to run. The default is one byte.
	ReadLow int

	// ReadHigh is how much input makes reading pause. By default there is no such mark, and
	// MaxInput applies. A higher ReadLow raises it.
	ReadHigh int

	// WriteLow is how little output there must be for Drained to run. The default is none.
	WriteLow int

	// WriteHigh is how much output makes the stream Full. Reading pauses while the stream's own Data
	// callbacks are that far ahead of what has been sent, which stops a peer that asks and does not
	// listen. Other output does not count: that would deadlock two peers that both send in bulk. The
	// default is 256 KiB. A higher WriteLow raises it.
	WriteHigh int

	// NoReadAhead turns reading ahead off. By default a stream that has paused for its replies, and whose
	// output has not moved for a second, reads on without delivering, for the peer may be unable to read
	// until it has finished writing. That goes up to ReadHigh, or else MaxInput, and for all of a loop's
	// streams up to a quarter of MaxLoopMemory. It never overrides a Pause, and never ends a stream.
	NoReadAhead bool

	// MaxInput is how much unconsumed input, with no ReadHigh, ends the stream with ErrInputLimit.
	// The default is 32 MiB.
	MaxInput int

	// MaxOutput is how much output may be left from earlier callbacks when more is written. Past it
	// the stream ends with ErrOutputLimit. File ranges do not count. The default is 64 MiB.
	MaxOutput int

	// MaxLoopMemory is how much buffer memory all of the loop's streams may hold when this one's
	// grows. Past it the largest holder, of those whose own limit is passed, ends with ErrMemoryLimit.
	// Shared memory counts once. The default is 1 GiB.
	MaxLoopMemory int

	// MaxRead and MaxWrite are how many bytes move before other streams get their turn. The defaults
	// are 64 KiB and 1 MiB. A MaxRead over 16 MiB is lowered to that: the loop keeps room for it. With
	// the default, a relay in the kernel moves up to 256 KiB if the other socket has room for that.
	MaxRead, MaxWrite int

	// MaxJobs is how many unanswered jobs from Offload and replies from Defer make reading pause. The
	// default is 16.
	MaxJobs int

	// StallTimeout is how long a socket may take none of its waiting output before the stream ends with
	// ErrStalled. It does not count while writing is paused or waits for a rate limit, and a write timeout
	// replaces it. A pipe or a terminal is exempt, and so is a pair unless the output holds up its reading
	// or its default close. The default is 10 minutes, and a negative value turns it off.
	StallTimeout time.Duration

	// CloseTimeout is how long Close waits while no output moves. By default that is StallTimeout, or the
	// shortest of the stream's Timeouts if that is less. A slow reader's window opens only every 64 KiB or
	// so, and until then it looks like one that never reads.
	CloseTimeout time.Duration

	// Linger is how long Close waits for the peer's end of file once the peer has everything. Where
	// the system cannot tell that, it counts from the last byte sent or received. The default is 2 s.
	Linger time.Duration

	// KeepAlive is the period of TCP keep-alive probes on accepted and dialled connections. The
	// default is 15 s, and a negative value turns them off.
	KeepAlive time.Duration
}

const defaultKeepAlive = 15 * time.Second

func (c Config) withDefaults() (Config, error) {
	if min(c.ReadLow, c.ReadHigh, c.WriteLow, c.WriteHigh, c.MaxInput, c.MaxOutput, c.MaxLoopMemory,
		c.MaxRead, c.MaxWrite, c.MaxJobs) < 0 || min(c.CloseTimeout, c.Linger) < 0 {
		return c, errors.New("stream: of the fields of Config, only KeepAlive and StallTimeout may be negative")
	}
	c.setReadMarks(c.ReadLow, c.ReadHigh)
	c.setWriteMarks(c.WriteLow, c.WriteHigh)
	c.MaxInput = cmp.Or(c.MaxInput, 32<<20)
	c.MaxOutput = cmp.Or(c.MaxOutput, 64<<20)
	c.MaxLoopMemory = cmp.Or(c.MaxLoopMemory, 1<<30)
	c.MaxRead = min(cmp.Or(c.MaxRead, defaultMaxRead), 16<<20)
	c.MaxWrite = cmp.Or(c.MaxWrite, 1<<20)
	c.MaxJobs = cmp.Or(c.MaxJobs, 16)
	c.StallTimeout = cmp.Or(c.StallTimeout, 10*time.Minute)
	c.Linger = cmp.Or(c.Linger, 2*time.Second)
	c.KeepAlive = cmp.Or(c.KeepAlive, defaultKeepAlive)
	return c, nil
}

func (c *Config) stallTimeout() time.Duration {
	if c.StallTimeout < 0 {
		return forever
	}
	return c.StallTimeout
}

func (c *Config) setReadMarks(low, high int) {
	c.ReadLow, c.ReadHigh = max(low, 1), high
	if high > 0 {
		c.ReadHigh = max(high, low)
	}
}

func (c *Config) setWriteMarks(low, high int) {
	c.WriteLow, c.WriteHigh = low, max(cmp.Or(high, 256<<10), low)
}

// settings is what streams of one origin share, until one of them changes a mark.
type settings struct {
	Config
	loopState   *loopState
	stacked     *settings    // for the streams on top of those that share these
	variant     *settings    // for those of them that have changed their marks alike, as on an upgrade
	owner       *Stream      // the one that may change it, if any
	shard       *serverShard // of the server that the stream belongs to, if any
	isVariant   bool
	accepted    bool // by that server, and not stacked on or relayed to a stream that was
	wasBlocking bool // before Adopt opened the descriptor again; Detach restores that
}

func newSettings(call string, loop *eddy.Loop, config Config) (*settings, error) {
	loop.AssertOwner(call)
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	l := loopStates.Get(loop)
	if l.closed {
		return nil, eddy.ErrClosed
	}
	return &settings{Config: config, loopState: l}, nil
}

// forStacked returns the settings of a stream on top of one that has these.
func (set *settings) forStacked() *settings {
	if set.stacked == nil || set.owner != nil {
		set.stacked = &settings{Config: set.Config, loopState: set.loopState, shard: set.shard}
	}
	return set.stacked
}

// ownSettings returns the stream's settings, for it to change.
func (s *Stream) ownSettings() *settings {
	if s.settings.owner != s {
		own := *s.settings
		s.settings, own.owner, own.stacked, own.variant = &own, s, nil, nil
	}
	return s.settings
}

// setConfig copies the settings for this stream alone only at its second change.
func (s *Stream) setConfig(config Config) {
	switch set := s.settings; {
	case config == set.Config:
	case set.owner != nil || set.isVariant:
		s.ownSettings().Config = config
	case set.variant != nil && set.variant.Config == config:
		s.settings = set.variant
	default:
		variant := *set
		variant.Config, variant.isVariant, variant.stacked, variant.variant = config, true, nil, nil
		s.settings, set.variant = &variant, &variant
	}
}

// Config returns the stream's marks and limits, with the defaults filled in.
func (s *Stream) Config() Config {
	s.assertOwner("Stream.Config")
	return s.settings.Config
}

// SetReadMarks changes [Config.ReadLow] and [Config.ReadHigh] for this stream. As there, zero is the
// default: for high, no mark.
func (s *Stream) SetReadMarks(low, high int) {
	s.checkMarks("Stream.SetReadMarks", low, high)
	config, withheld := s.settings.Config, s.unread() < s.settings.ReadLow
	config.setReadMarks(low, high)
	s.setConfig(config)
	if withheld {
		s.redeliver()
	}
	s.schedule()
}

// SetWriteMarks changes [Config.WriteLow] and [Config.WriteHigh] for this stream. As there, zero is
// the default: for high, 256 KiB.
func (s *Stream) SetWriteMarks(low, high int) {
	s.checkMarks("Stream.SetWriteMarks", low, high)
	config := s.settings.Config
	config.setWriteMarks(low, high)
	s.setConfig(config)
	s.unstage() // so that the new marks apply to it
	s.repliesSent(0)
	s.schedule()
}

func (s *Stream) checkMarks(call string, low, high int) {
	s.assertOwner(call)
	if low < 0 || high < 0 {
		misuse(call, "a mark must not be negative")
	}
}
