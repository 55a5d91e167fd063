package stream

// This file holds a stream's state, and is the only one that writes it. The fields are independent:
//
//	Field   From                 Transition        To              When
//	------  -------------------  ----------------  --------------  ----------------------------------
//	phase   connecting           setConnected      open            a dial or a handshake succeeds
//	        connecting, open     setEnded          ended           transport and buffers are released
//	        ended                setReported       reported        the streams beneath have reported
//	input   inputOpen            setEOFAhead       eofAhead        reading ahead finds the end
//	        inputOpen, eofAhead  setEOFSeen        eofSeen         all bytes before it are input
//	        eofSeen              setEOFReported    eofReported     EOF runs, or the default close
//	        inputOpen            setEOFReported    eofReported     it is made on a pipe's writing end
//	        eofReported          setEOFSeen        eofSeen         a new handler has yet to be told
//	output  outputOpen           setOutputClosed   outputClosed    CloseWrite, or any close
//	        outputClosed         setFINSent        finSent         the queued output has gone
//	close   notClosing           setClosing        any kind        Close, or the default close
//	        any kind             setClosing        closeWithReset  the output turns out incomplete
//	failed  false                setFailed         true            a write fails, or the peer resets
//
// Three sets go with them: why reading waits and why writing waits (addWait, removeWait), and what
// the next step has to do (markDue, clearDue).
//
// A closing stream discards its input and sends its output. A failed one has dropped its output, and
// only delivers what the peer sent before. Transitions have no other effect: the caller schedules a step.
type state struct {
	phase      phase
	input      inputState
	output     outputState
	close      closeKind
	failed     bool
	readWaits  waitReasons
	writeWaits waitReasons
	due        tasks

	hasSent bool // any byte, ever
	hungUp  bool // the backend has reported a hang-up, and would repeat that for ever
}

type phase uint8

const (
	connecting phase = iota
	open
	ended
	reported // it has left its loop and its server
)

type inputState uint8

const (
	inputOpen inputState = iota
	eofAhead
	eofSeen
	eofReported
)

type outputState uint8

const (
	outputOpen outputState = iota
	outputClosed
	finSent
)

type closeKind uint8

const (
	notClosing     closeKind = iota
	closeInOrder             // the output, and then end of file
	closeAtEOF               // the same, but by default and not by the program
	closeWithReset           // the output, and then a reset
)

// waitReasons say why a direction waits. Whoever adds a reason removes it.
type waitReasons uint8

// For either direction.
const (
	waitProgram waitReasons = 1 << iota // Pause
	waitRate                            // a rate limit
)

// For reading. Those in stopsDelivery also keep Data from running on buffered input.
const (
	waitFilter  waitReasons = 4 << iota // the filter above needs no more input
	waitReplies                         // unsent replies are above the write high mark
	waitRelay                           // a relay's other stream is full
	waitJobs                            // too many jobs and deferred replies are unanswered

	stopsDelivery = waitProgram | waitFilter | waitReplies | waitRelay | waitJobs
)

// For writing, with the same bits.
const (
	waitTransport waitReasons = 4 << iota // the transport is full, or the stream's turn is over
	waitKernel                            // the kernel is short of memory
)

// tasks are the callbacks and checks that are due. EOF is not among them: it is due at eofSeen.
type tasks uint8

const (
	dueConnected tasks = 1 << iota
	dueShutdown
	dueData
	dueDataAtEOF // Data runs once more at end of file
	dueDrained   // if the output is low enough
	dueTimeout   // if a last attempt to read and write moves nothing
	dueStallCheck
	dueClosed // it stays due while the handler has no Closed
)

func (st *state) setConnected(reportConnectedAndShutdown bool) {
	st.phase = open
	if reportConnectedAndShutdown {
		st.due |= dueConnected
	}
}

func (st *state) setEnded() {
	st.phase = ended
	st.due = st.due&^dueConnected | dueClosed
}

func (st *state) setReported()              { st.phase = reported }
func (st *state) setEOFAhead()              { st.input = eofAhead }
func (st *state) setEOFSeen()               { st.input = eofSeen }
func (st *state) setEOFReported()           { st.input = eofReported }
func (st *state) setOutputClosed()          { st.output = max(st.output, outputClosed) }
func (st *state) setFINSent()               { st.output = finSent }
func (st *state) setClosing(kind closeKind) { st.close = kind }
func (st *state) setFailed()                { st.failed = true }
func (st *state) setHasSent()               { st.hasSent = true }
func (st *state) setHungUp()                { st.hungUp = true }
func (st *state) markDue(t tasks)           { st.due |= t }
func (st *state) clearDue(t tasks)          { st.due &^= t }

func (st *state) addWait(d Direction, why waitReasons) {
	if d&Reading != 0 {
		st.readWaits |= why
	}
	if d&Writing != 0 {
		st.writeWaits |= why
	}
}

func (st *state) removeWait(d Direction, why waitReasons) {
	if d&Reading != 0 {
		st.readWaits &^= why
	}
	if d&Writing != 0 {
		st.writeWaits &^= why
	}
}

// The rest changes nothing.

func (st *state) isDue(t tasks) bool { return st.due&t != 0 }
func (st *state) isEnded() bool      { return st.phase >= ended }
func (st *state) isClosing() bool    { return st.close != notClosing }
func (st *state) atEOF() bool        { return st.input >= eofSeen }

func (st *state) isClosingOrEnded() bool { return st.isClosing() || st.isEnded() }

// isWritable reports whether the stream takes more output.
func (st *state) isWritable() bool { return st.output == outputOpen && !st.failed && !st.isEnded() }

// isBlocked reports whether writing waits for the transport or the kernel.
func (st *state) isBlocked() bool { return st.writeWaits&(waitTransport|waitKernel) != 0 }

// isPaused reports whether Data must not run.
func (st *state) isPaused() bool { return st.readWaits&stopsDelivery != 0 || st.isClosingOrEnded() }

// isSteady reports whether both directions are open, and nothing is due.
func (st *state) isSteady() bool { return st.due == 0 && st.input == inputOpen && st.isWritable() }

// waits reports whether one direction waits for any of the reasons.
func (st *state) waits(d Direction, why waitReasons) bool {
	if d == Reading {
		return st.readWaits&why != 0
	}
	return st.writeWaits&why != 0
}
