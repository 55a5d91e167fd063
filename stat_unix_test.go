//go:build unix

package eddy_test

import (
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
	"example.com/eddy/internal/testing/assert"
)

func TestStatSeesModeAndLinks(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		s.write("f", "1")
		w := s.stat("f")
		s.quiet()
		assert.OK(t, os.Chmod(s.at("f"), 0o400))
		w.until(func(now eddy.FileState) bool { return now.Info.Mode() == 0o400 })
		assert.OK(t, os.Link(s.at("f"), s.at("link")))
		w.until(func(now eddy.FileState) bool { return now.Info.Sys().(*syscall.Stat_t).Nlink == 2 })
		assert.OK(t, os.Chmod(s.at("link"), 0o600))
		s.write("link", "12")
		w.becomes("2")
	})
}

// link makes name a symbolic link in one step, whatever it was.
func (s *statRig) link(name, to string) {
	s.t.Helper()
	assert.OK(s.t, os.Symlink(to, s.at("new")))
	s.rename("new", name)
}

// leadsTo waits until the link's target has the given size, or with -1 is missing.
func (w *statRecorder) leadsTo(size int64) {
	w.statRig.t.Helper()
	before := w.told
	w.until(func(now eddy.FileState) bool {
		return now.Target == nil && size < 0 || now.Target != nil && now.Target.Size() == size
	})
	assert.Equal(w.statRig.t, "modified", w.told.ModifiedSince(before), true)
	assert.Equal(w.statRig.t, "the type", w.told.Info.Mode().Type(), fs.ModeSymlink)
}

func TestStatSeesALinkAndItsTarget(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		s.write("target", "1")
		assert.Equal(t, "the target of a file", s.stat("target").State().Target, nil)
	})
	eachStatMode(t, func(t *testing.T, s *statRig) {
		s.write("target", "1")
		s.link("link", "target")
		w := s.stat("link")
		assert.Equal(t, "the type", w.State().Info.Mode().Type(), fs.ModeSymlink)
		s.quiet()
		s.write("target", "12")
		w.leadsTo(2)
		s.link("link", "abc")
		w.becomes("3")
		s.write("abc", "1234")
		w.leadsTo(4)
		s.link("abc", "link") // a cycle
		w.leadsTo(-1)
		s.link("abc", s.at("target"))
		w.leadsTo(2)
	})
}

func TestStatSeesALinkOnTheWayBeingSwapped(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		publish := func(text string) {
			assert.OK(t, os.Mkdir(s.at(".."+text), 0o700))
			s.write(".."+text+"/config", text)
			s.link("..data", ".."+text)
		}
		publish("1")
		s.link("config", "..data/config")
		w, direct := s.stat("config"), s.stat("..data/config")
		for _, text := range []string{"12", "123"} {
			time.Sleep(5 * ms) // so that a hint, and not the first check, reports it
			assert.OK(t, s.RunNoWait())
			publish(text)
			w.leadsTo(int64(len(text)))
			direct.becomes(strconv.Itoa(len(text)))
		}
		s.write("config", "1234")
		w.leadsTo(4)
	})
}

func TestReadingIsNoChange(t *testing.T) {
	s := newStatRig(t)
	s.write("f", "1")
	s.link("link", "f")
	assert.OK(t, os.Chtimes(s.at("f"), time.Unix(1, 0), time.Time{})) // so that a read moves the access time
	s.stat("f")
	s.stat("link")
	_, err := os.ReadFile(s.at("link"))
	assert.OK(t, err)
	s.quiet()
}

func TestBecomingImpossibleToExamineIsAChange(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		w := s.stat("d/f")
		s.quiet()
		s.write("d", "")
		w.becomes(syscall.ENOTDIR.Error())
		assert.OK(t, os.Symlink("d", s.at("circle")))
		s.rename("circle", "d")
		w.becomes(syscall.ELOOP.Error())
		s.remove("d")
		assert.OK(t, os.Mkdir(s.at("d"), 0o700))
		s.write("d/f", "1")
		w.becomes("1")
	})
}

func TestStatOfADirectorySeesItsEntriesChange(t *testing.T) {
	eachStatMode(t, func(t *testing.T, s *statRig) {
		old := time.Unix(1e9, 0)
		assert.OK(t, os.Chtimes(s.dir, old, old))
		w := s.stat("")
		s.quiet()
		s.write("f", "")
		w.until(func(now eddy.FileState) bool { return !now.Info.ModTime().Equal(old) })
	})
}
