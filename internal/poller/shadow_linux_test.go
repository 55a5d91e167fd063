package poller

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// The stand-ins let the backends of other systems run here. They act as the manual pages of those
// systems say, and take the awkward side wherever the pages differ or leave a choice.
func init() {
	Drivers = append(Drivers,
		Driver{"kqueue", EdgeTriggering | ConstantTime | Embeddable, openStandInKqueue},
		Driver{"port", ConstantTime | Embeddable, openStandInPort})
}

// A shadow is what the stand-ins are made of: a descriptor to wait on, and under it two epoll sets,
// which unlike Linux's own forget a number as soon as it is closed.
type shadow struct {
	fd   int
	sets [2]shadowSet
}

type shadowSet struct {
	parent, fd int
	files      map[int]shadowFile
	raw        [portBatch]unix.EpollEvent
}

type shadowFile struct {
	inode  uint64
	socket bool
	event  unix.EpollEvent
}

func (s *shadow) open() (err error) {
	if s.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	for i := range s.sets {
		s.sets[i] = shadowSet{parent: s.fd, fd: -1, files: make(map[int]shadowFile)}
		err = errors.Join(err, s.sets[i].rebuild())
	}
	if err != nil {
		_ = s.close()
	}
	return err
}

func (s *shadow) descriptor() int { return s.fd }

func (s *shadow) close() error {
	return errors.Join(unix.Close(s.sets[0].fd), unix.Close(s.sets[1].fd), unix.Close(s.fd))
}

// await calls collect until that finds something or the time is up.
func (s *shadow) await(timeout time.Duration, collect func() int) (int, error) {
	for deadline := time.Now().Add(timeout); ; {
		if n := collect(); n > 0 || !time.Now().Before(deadline) {
			return n, nil
		}
		left := unix.NsecToTimespec(max(int64(time.Until(deadline)), 0))
		if _, err := unix.Ppoll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, &left, nil); err != nil {
			return 0, err
		}
	}
}

func (s *shadowSet) rebuild() error {
	fresh, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	_ = unix.Close(s.fd)
	s.fd = fresh
	for fd := range s.files {
		if f, ok := s.find(fd); ok {
			_ = unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &f.event)
		}
	}
	return unix.EpollCtl(s.parent, unix.EPOLL_CTL_ADD, s.fd, &unix.EpollEvent{Events: unix.EPOLLIN})
}

func (s *shadowSet) find(fd int) (shadowFile, bool) {
	var now unix.Stat_t
	f, ok := s.files[fd]
	if ok && (unix.Fstat(fd, &now) != nil || now.Ino != f.inode) {
		delete(s.files, fd)
		return shadowFile{}, false
	}
	return f, ok
}

// put fails with EPERM for a file that epoll cannot watch.
func (s *shadowSet) put(fd int, bits, user uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	f := shadowFile{stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFSOCK, unix.EpollEvent{Events: bits, Fd: int32(fd), Pad: int32(user)}}
	err := unix.EpollCtl(s.fd, unix.EPOLL_CTL_MOD, fd, &f.event)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &f.event)
	}
	if err == nil {
		s.files[fd] = f
	}
	return err
}

func (s *shadowSet) drop(fd int) error {
	if _, ok := s.find(fd); !ok {
		return unix.ENOENT
	}
	delete(s.files, fd)
	return unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil)
}

func (s *shadowSet) ready(room int) []unix.EpollEvent {
	n, _ := unix.EpollWait(s.fd, s.raw[:room], 0)
	events, stale := s.raw[:0], false
	for _, e := range s.raw[:max(n, 0)] {
		if f, ok := s.find(int(e.Fd)); ok && f.event.Pad == e.Pad {
			events = append(events, e)
		} else {
			stale = true
		}
	}
	if stale {
		_ = s.rebuild()
	}
	return events
}
