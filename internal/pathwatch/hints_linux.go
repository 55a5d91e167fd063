package pathwatch

import (
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Hints say, through inotify, which subjects may have changed. They can be late, spurious or
// missing. Watch may block, and any goroutine may call it. The other methods do not block, and
// belong to one goroutine.
type Hints struct {
	fd int

	mu       sync.Mutex
	subjects map[int32]map[string]subjectSet // by kernel watch, and name within it
	closed   bool

	// The kernel gives everyone who watches a file the same number, and adding a watch may block,
	// so it happens outside the lock. While it does, no watch is removed, nor the descriptor closed.
	adding int
	unused map[int32]struct{}
}

type subjectSet map[*Target]struct{}

// A watchKey is a name in a watched directory or, without a name, the watched file itself.
type watchKey struct {
	watch int32
	name  string
}

// subjectWatches is the part of a Target that Hints.mu guards.
type subjectWatches struct {
	keys    []watchKey
	dropped bool
}

const (
	selfEvents  = unix.IN_MASK_ADD | unix.IN_ATTRIB | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	entryEvents = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	fileEvents  = selfEvents | unix.IN_MODIFY
	dirEvents   = selfEvents | entryEvents | unix.IN_ONLYDIR // no IN_MODIFY: a busy neighbour must not wake the loop
)

func openHints() (*Hints, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &Hints{fd: fd, subjects: make(map[int32]map[string]subjectSet), unused: make(map[int32]struct{})}, nil
}

// FD returns the descriptor that is readable when Read has work.
func (h *Hints) FD() int { return h.fd }

// Watch asks for hints about the file that s leads to now, its entry in the nearest directory that
// exists, and each symbolic link on the way. It must be called again after each change, and
// before the path is examined.
func (h *Hints) Watch(s *Target) {
	h.mu.Lock()
	if h.closed || s.watches.dropped {
		h.mu.Unlock()
		return
	}
	h.adding++
	h.mu.Unlock()

	var fresh []watchKey
	add := func(path, name string, events uint32) error {
		watch, err := unix.InotifyAddWatch(h.fd, path, events)
		if err == nil {
			fresh = append(fresh, watchKey{int32(watch), name})
			h.subscribe(s, watchKey{int32(watch), name})
		}
		return err
	}
	// A link may change before its watch begins. What cannot be watched is still polled.
	var watched []string
	for range 3 {
		route := resolve(s.Path)
		if slices.Equal(route, watched) {
			break
		}
		watched = route
		for _, path := range route {
			watchEntry(path, add)
		}
		file := route[len(route)-1]
		if err := add(file, "", dirEvents|unix.IN_DONT_FOLLOW); errors.Is(err, unix.ENOTDIR) {
			_ = add(file, "", fileEvents|unix.IN_DONT_FOLLOW)
		}
	}

	h.mu.Lock()
	defer h.mu.Unlock()
	h.adding--
	h.keepOnly(s, fresh)
}

// watchEntry watches for path's name in its directory. If that is missing or unreadable it watches for the
// directory, and then tries again, since the directory may have appeared meanwhile.
func watchEntry(path string, add func(path, name string, events uint32) error) {
	dir, name := split(path)
	if name == "" {
		return
	}
	switch err := add(dir, name, dirEvents); {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES), errors.Is(err, unix.ELOOP):
		watchEntry(dir, add)
		_ = add(dir, name, dirEvents)
	}
}

func (h *Hints) subscribe(s *Target, m watchKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(s.watches.keys, m) {
		return
	}
	if h.subjects[m.watch] == nil {
		h.subjects[m.watch] = make(map[string]subjectSet)
		delete(h.unused, m.watch)
	}
	names := h.subjects[m.watch]
	if names[m.name] == nil {
		names[m.name] = make(subjectSet)
	}
	names[m.name][s] = struct{}{}
	s.watches.keys = append(s.watches.keys, m)
}

// Drop ends the hints for s, for good.
func (h *Hints) Drop(s *Target) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.watches.dropped = true
	h.keepOnly(s, nil)
}

func (h *Hints) keepOnly(s *Target, keep []watchKey) {
	s.watches.keys = slices.DeleteFunc(s.watches.keys, func(m watchKey) bool {
		if !s.watches.dropped && slices.Contains(keep, m) {
			return false
		}
		names := h.subjects[m.watch]
		delete(names[m.name], s)
		if len(names[m.name]) == 0 {
			delete(names, m.name)
		}
		if len(names) == 0 {
			delete(h.subjects, m.watch)
			h.unused[m.watch] = struct{}{}
		}
		return true
	})
	h.releaseUnused()
}

// releaseUnused removes unused watches, or closes the descriptor after Close. It does nothing while a
// watch is being added.
func (h *Hints) releaseUnused() {
	switch {
	case h.adding > 0 || h.fd < 0:
	case h.closed:
		unix.Close(h.fd)
		h.fd = -1
	case len(h.unused) > 0:
		for watch := range h.unused {
			_, _ = unix.InotifyRmWatch(h.fd, uint32(watch)) // fails if the watch went with its file
		}
		h.unused = make(map[int32]struct{})
	}
}

// Close releases the descriptor, at once or when the last Watch returns. Only Watch and Drop may be
// called afterwards.
func (h *Hints) Close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.releaseUnused()
}

// Read takes a batch of events, and calls Hint once on each subject that they concern.
func (h *Hints) Read() {
	var events [16 << 10]byte
	n, _ := unix.Read(h.fd, events[:])
	for s := range h.affectedSubjects(events[:max(n, 0)]) {
		s.Hint()
	}
}

func (h *Hints) affectedSubjects(events []byte) subjectSet {
	h.mu.Lock()
	defer h.mu.Unlock()
	found, seen := make(subjectSet), make(map[watchKey]bool)
	add := func(m watchKey) {
		if !seen[m] { // a batch repeats itself, and many subjects may share a key
			seen[m] = true
			maps.Copy(found, h.subjects[m.watch][m.name])
		}
	}
	addAll := func(watch int32) {
		for name := range h.subjects[watch] {
			add(watchKey{watch, name})
		}
	}
	for len(events) >= unix.SizeofInotifyEvent {
		// An event is its watch, mask, cookie and name's length, and then the padded name.
		watch := int32(binary.NativeEndian.Uint32(events))
		mask := binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		switch name := unix.ByteSliceToString(events[unix.SizeofInotifyEvent:end]); {
		case mask&unix.IN_Q_OVERFLOW != 0:
			for watch := range h.subjects {
				addAll(watch)
			}
		case name == "": // what happens to a directory happens to all that is in it
			addAll(watch)
		default:
			add(watchKey{watch, name})
			if mask&entryEvents != 0 {
				add(watchKey{watch, ""})
			}
		}
		events = events[end:]
	}
	return found
}

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// resolve follows an absolute path as far as it can. It returns the symbolic links on the way, and
// last the path that they lead to, which need not exist.
func resolve(path string) (route []string) {
	for dir, rest := "/", path; ; {
		rest = strings.TrimLeft(rest, "/")
		name, after, _ := strings.Cut(rest, "/")
		switch to, err := os.Readlink(dir + name); {
		case err == nil && len(route) < maxLinks:
			route = append(route, dir+name)
			rest = to + rest[len(name):]
			if strings.HasPrefix(to, "/") {
				dir = "/"
			}
		case errors.Is(err, syscall.EINVAL) && after != "": // not a link
			dir, rest = dir+name+"/", after
		default:
			return append(route, dir+rest)
		}
	}
}
