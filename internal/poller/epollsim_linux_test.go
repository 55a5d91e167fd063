package poller

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// The stand-ins let the backends of other systems run here. They act as the manual pages of those
// systems say, and take the harder case wherever the pages differ or leave a choice.
func init() {
	Drivers = append(Drivers,
		Driver{"kqueue", EdgeTriggering | ConstantTime | Embeddable, openStandInKqueue},
		Driver{"port", ConstantTime | Embeddable, openStandInPort})
}

// An epollSim is the base of the stand-ins: a descriptor to wait on, and under it two epoll sets,
// which unlike Linux's own forget a number as soon as it is closed.
type epollSim struct {
	fd   int
	sets [2]simSet
}

type simSet struct {
	parent, fd int
	files      map[int]simFile
	raw        [portBatch]unix.EpollEvent
}

type simFile struct {
	inode  uint64
	socket bool
	event  unix.EpollEvent
}

func (s *epollSim) open() (err error) {
	if s.fd, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	for i := range s.sets {
		s.sets[i] = simSet{parent: s.fd, fd: -1, files: make(map[int]simFile)}
		err = errors.Join(err, s.sets[i].rebuild())
	}
	if err != nil {
		_ = s.close()
	}
	return err
}

func (s *epollSim) descriptor() int { return s.fd }

func (s *epollSim) close() error {
	return errors.Join(unix.Close(s.sets[0].fd), unix.Close(s.sets[1].fd), unix.Close(s.fd))
}

// await calls collect until that finds something or the time is up.
func (s *epollSim) await(timeout time.Duration, collect func() int) (int, error) {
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

func (s *simSet) rebuild() error {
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

func (s *simSet) find(fd int) (simFile, bool) {
	var now unix.Stat_t
	f, ok := s.files[fd]
	if ok && (unix.Fstat(fd, &now) != nil || now.Ino != f.inode) {
		delete(s.files, fd)
		return simFile{}, false
	}
	return f, ok
}

// put fails with EPERM for a file that epoll cannot watch.
func (s *simSet) put(fd int, bits, user uint32) error {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	f := simFile{stat.Ino, stat.Mode&unix.S_IFMT == unix.S_IFSOCK, unix.EpollEvent{Events: bits, Fd: int32(fd), Pad: int32(user)}}
	err := unix.EpollCtl(s.fd, unix.EPOLL_CTL_MOD, fd, &f.event)
	if errors.Is(err, unix.ENOENT) {
		err = unix.EpollCtl(s.fd, unix.EPOLL_CTL_ADD, fd, &f.event)
	}
	if err == nil {
		s.files[fd] = f
	}
	return err
}

func (s *simSet) drop(fd int) error {
	if _, ok := s.find(fd); !ok {
		return unix.ENOENT
	}
	delete(s.files, fd)
	return unix.EpollCtl(s.fd, unix.EPOLL_CTL_DEL, fd, nil)
}

func (s *simSet) ready(room int) []unix.EpollEvent {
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
