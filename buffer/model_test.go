package buffer_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"example.com/eddy/buffer"
	"example.com/eddy/internal/testing/assert"
)

// corpus is random text in which terminators and repeats are common at the
// start, and rare enough later for lines to span many chunks.
var corpus = func() []byte {
	rng := rand.New(rand.NewPCG(1, 1))
	p := make([]byte, 256<<10)
	for i := range p {
		p[i] = "ab"[rng.IntN(2)]
		if rng.IntN(3+i/64) == 0 {
			p[i] = "\r\r\n\n\x00"[rng.IntN(5)]
		}
	}
	return p
}()

// A script supplies the choices of a model run, and zeros once it is used up.
type script []byte

func (s *script) pick(n int) int {
	v := 0
	for span := 1; span < n && len(*s) > 0; span <<= 8 {
		v, *s = v<<8|int((*s)[0]), (*s)[1:]
	}
	return v % n
}

// size favours the lengths around which the buffer changes its mind.
func (s *script) size() int {
	limits := [...]int{2, 4, 8, 70, 70, 300, 300, 600, 5000, 5000, 20_000, 140_000}
	return s.pick(limits[s.pick(len(limits))])
}

func (s *script) text() []byte {
	n := s.size()
	from := s.pick(1000)
	if s.pick(2) == 0 {
		from += 100_000
	}
	return corpus[from : from+n]
}

// A subject is a buffer beside the plain slice that it must behave like.
type subject struct {
	buffer.Buffer
	want    []byte
	account *buffer.Account
}

type pinned struct{ view, want []byte }

type model struct {
	script
	t        *testing.T
	file     *os.File // holds corpus
	subjects [3]subject
	accounts [2]buffer.Account
	pins     buffer.Pins
	pinned   []pinned
	releases []*int
	scratch  []byte
}

func runModel(t *testing.T, file *os.File, choices []byte) {
	m := &model{script: choices, t: t, file: file}
	ops := []func(s, other *subject){
		m.write, m.write, m.prepend, m.appendRef, m.appendFile, m.reserve, m.share,
		m.consume, m.consume, m.move, m.move, m.contiguous, m.views, m.copyOut,
		m.index, m.line, m.line, m.pin, m.compact, m.setAccount,
	}
	for len(m.script) > 0 {
		s, other := &m.subjects[m.pick(3)], &m.subjects[m.pick(3)]
		ops[m.pick(len(ops))](s, other)
		poisonPool()
		m.verify(s)
		m.verify(other)
	}
	for i := range m.subjects {
		s := &m.subjects[i]
		m.verify(s)
		s.Reset()
		s.want = nil
		m.verify(s)
	}
	m.unpin()
	for _, calls := range m.releases {
		assert.MustEqual(t, "calls of a release callback", *calls, 1)
	}
}

func (m *model) verify(s *subject) {
	if err := errors.Join(s.Check(), s.Err()); err != nil {
		m.t.Fatal(err)
	}
	m.verifyAccounts()
	assert.MustEqual(m.t, "Len", s.Len(), len(s.want))
	m.scratch = slices.Grow(m.scratch[:0], s.Len())[:s.Len()]
	sameBytes(m.t, "content", m.scratch[:s.CopyTo(m.scratch, 0)], s.want)
	if s.Len() == 0 {
		assert.MustEqual(m.t, "Footprint when empty", s.Footprint(), 0)
	}
	if s.Len() > 300_000 {
		s.want = s.want[s.Discard(250_000):]
	}
}

func (m *model) verifyAccounts() {
	for i := range m.accounts {
		var members []*buffer.Buffer
		for j := range m.subjects {
			if s := &m.subjects[j]; s.account == &m.accounts[i] {
				members = append(members, &s.Buffer)
			}
		}
		assert.MustEqual(m.t, "Total", m.accounts[i].Total(), buffer.Recount(members...))
	}
}

func (m *model) setAccount(s, _ *subject) {
	s.account = [...]*buffer.Account{&m.accounts[0], &m.accounts[0], &m.accounts[1], nil}[m.pick(4)]
	s.SetAccount(s.account)
}

// release returns a callback that counts its calls and ruins p.
func (m *model) release(p []byte) func() {
	calls := new(int)
	m.releases = append(m.releases, calls)
	return func() {
		*calls++
		copy(p, marker)
	}
}

func (m *model) write(s, _ *subject) {
	p := m.text()
	switch m.pick(4) {
	case 0:
		s.Write(p)
	case 1:
		s.WriteString(string(p))
	case 2:
		p = p[:min(len(p), 100)]
		for _, c := range p {
			s.WriteByte(c)
		}
	case 3:
		n, err := s.ReadFrom(bytes.NewReader(p))
		assert.MustEqual(m.t, "ReadFrom", n, int64(len(p)))
		assert.OK(m.t, err)
	}
	s.want = append(s.want, p...)
}

func (m *model) prepend(s, _ *subject) {
	p := m.text()
	s.Prepend(p)
	s.want = slices.Concat(p, s.want)
}

func (m *model) appendRef(s, _ *subject) {
	p := m.text()
	s.want = append(s.want, p...)
	if m.pick(2) == 0 {
		s.AppendRef(p, nil)
		return
	}
	p = bytes.Clone(p)
	s.AppendRef(p, m.release(p))
}

func (m *model) appendFile(s, other *subject) {
	from, n := m.pick(100_000), m.size()
	r := buffer.NewFileRange(m.file, int64(from), int64(n), m.release(nil))
	defer r.Release()
	for _, s := range []*subject{s, other}[:m.pick(3)] {
		assert.OK(m.t, s.AppendFile(r))
		s.want = append(s.want, corpus[from:from+n]...)
	}
}

func (m *model) reserve(s, _ *subject) {
	p := m.text()
	space := s.Reserve(len(p) + m.size())
	assert.MustEqual(m.t, "capacity of reserved space", cap(space), len(space))
	copy(space, marker)
	copy(space, p)
	assert.OK(m.t, s.Check())
	if m.pick(4) == 0 {
		m.setAccount(s, nil)
	}
	m.verifyAccounts()
	assert.MustEqual(m.t, "too large a Commit", s.Commit(len(space)+1), buffer.ErrNotReserved)
	switch m.pick(4) {
	case 0:
		s.WriteByte('a')
		s.want = append(s.want, 'a')
		assert.MustEqual(m.t, "stale Commit", s.Commit(1), buffer.ErrNotReserved)
		return
	case 1:
		s.FindLine(buffer.LF) // looking does not end a reservation
	}
	assert.OK(m.t, s.Commit(len(p)))
	s.want = append(s.want, p...)
}

func (m *model) share(s, other *subject) {
	if s != other {
		s.ShareTo(&other.Buffer)
		other.want = append(other.want, s.want...)
	}
}

func (m *model) consume(s, _ *subject) {
	ask := m.size()
	n := min(ask, len(s.want))
	switch m.pick(8) {
	default:
		assert.MustEqual(m.t, "Discard", s.Discard(ask), n)
	case 0, 1:
		p := make([]byte, ask)
		got, err := s.Read(p)
		sameBytes(m.t, "Read", p[:got], s.want[:n])
		assert.MustEqual(m.t, "Read met the end", errors.Is(err, io.EOF), ask > 0 && n == 0)
	case 2:
		n = min(1, len(s.want))
		c, err := s.ReadByte()
		assert.MustEqual(m.t, "ReadByte met the end", errors.Is(err, io.EOF), n == 0)
		sameBytes(m.t, "ReadByte", []byte{c}[:n], s.want[:n])
	case 3:
		w := limitedWriter{room: ask}
		got, err := s.WriteTo(&w)
		assert.MustEqual(m.t, "WriteTo", got, int64(n))
		assert.MustEqual(m.t, "WriteTo failed", err != nil, ask < len(s.want))
		sameBytes(m.t, "written", w.got, s.want[:n])
	case 4:
		n = len(s.want)
		s.Reset()
	}
	s.want = s.want[n:]
}

func (m *model) move(s, dst *subject) {
	ask := m.size()
	n := min(ask, len(s.want))
	if s == dst {
		n = 0
	}
	files := s.FileLen() + dst.FileLen()
	if m.pick(2) == 0 {
		assert.MustEqual(m.t, "MoveTo", s.MoveTo(&dst.Buffer, ask), n)
		dst.want = append(dst.want, s.want[:n]...)
	} else {
		assert.MustEqual(m.t, "MoveToFront", s.MoveToFront(&dst.Buffer, ask), n)
		dst.want = slices.Concat(s.want[:n], dst.want)
	}
	s.want = s.want[n:]
	assert.MustEqual(m.t, "unloaded bytes after a move", s.FileLen()+dst.FileLen(), files)
}

func (m *model) contiguous(s, _ *subject) {
	n := m.size()
	view, ok := s.Contiguous(n)
	assert.MustEqual(m.t, "Contiguous", ok, n <= len(s.want))
	if ok {
		sameBytes(m.t, "Contiguous", view[:cap(view)], s.want[:n])
	}
}

func (m *model) views(s, _ *subject) {
	limit := m.size()
	views := s.Views(make([][]byte, 0, m.pick(8)), limit)
	got := bytes.Join(views, nil)
	n := min(limit, len(s.want))
	if len(views) == cap(views) || s.FileLen() > 0 {
		n = min(n, len(got))
	}
	sameBytes(m.t, "Views", got, s.want[:n])
	if _, offset, n, ok := s.FrontFile(); ok {
		sameBytes(m.t, "FrontFile", corpus[offset:][:n], s.want[:n])
	}
}

func (m *model) copyOut(s, _ *subject) {
	p, from := make([]byte, m.size()), m.size()
	want := s.want[min(from, len(s.want)):]
	sameBytes(m.t, "CopyTo", p[:s.CopyTo(p, from)], want[:min(len(p), len(want))])
}

func (m *model) index(s, _ *subject) {
	sep := s.want[min(m.size(), len(s.want)):]
	sep = sep[:min(m.size(), len(sep))]
	from, to := m.size(), m.size()+m.pick(2)*len(s.want)
	want := -1
	if end := min(to, len(s.want)); from <= end {
		if i := bytes.Index(s.want[from:end], sep); i >= 0 {
			want = from + i
		}
	}
	assert.MustEqual(m.t, "Index", s.Index(sep, from, to), want)
}

func (m *model) line(s, _ *subject) {
	// Mostly one style, so that searches are resumed.
	end := buffer.CRLF
	if m.pick(3) == 0 {
		end = buffer.LineEnd(m.pick(4))
	}
	sep := [...]string{buffer.LFOrCRLF: "\n", buffer.LF: "\n", buffer.CRLF: "\r\n", buffer.NUL: "\x00"}[end]
	text, rest, found := bytes.Cut(s.want, []byte(sep))
	if end == buffer.LFOrCRLF {
		text = bytes.TrimSuffix(text, []byte("\r"))
	}
	if !found {
		text, rest = nil, s.want
	}
	if m.pick(2) == 0 {
		length, next, ok := s.FindLine(end)
		assert.MustEqual(m.t, "FindLine", ok, found)
		assert.MustEqual(m.t, "FindLine's positions", [2]int{length, next}, [2]int{len(text), len(s.want) - len(rest)})
		return
	}
	line, ok := s.ReadLine([]byte(">"), end)
	assert.MustEqual(m.t, "ReadLine", ok, found)
	sameBytes(m.t, "ReadLine", line, append([]byte(">"), text...))
	s.want = rest
}

func (m *model) pin(s, _ *subject) {
	if m.pick(4) == 0 {
		m.unpin()
	}
	view := s.Front()
	assert.MustEqual(m.t, "Front is nil", view == nil, len(s.want) == 0)
	m.pins.Add(&s.Buffer)
	m.pinned = append(m.pinned, pinned{view, bytes.Clone(s.want[:cap(view)])})
}

func (m *model) unpin() {
	for _, p := range m.pinned {
		sameBytes(m.t, "pinned view", p.view, p.want)
	}
	m.pins.Release()
	m.pinned = nil
}

func (m *model) compact(s, _ *subject) {
	s.Compact()
	if s.FileLen() == 0 {
		atMost(m.t, "Footprint after Compact", s.Footprint(), 4*s.Len()+260)
	}
}

func randomScript(seed uint64, n int) []byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	p := make([]byte, n)
	for i := range p {
		p[i] = byte(rng.Uint32())
	}
	return p
}

func TestBuffersBehaveLikeByteSlices(t *testing.T) {
	file := tempFile(t, corpus)
	for seed := range uint64(modelRuns) {
		t.Run("seed", func(t *testing.T) { runModel(t, file, randomScript(seed, 6000)) })
	}
}

func FuzzBuffersBehaveLikeByteSlices(f *testing.F) {
	file := tempFile(f, corpus)
	for seed := range uint64(4) {
		f.Add(randomScript(seed, 300))
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		runModel(t, file, choices[:min(len(choices), 2000)])
	})
}
