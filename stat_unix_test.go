//go:build unix

package eddy_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
	"time"

	"example.com/eddy"
)

func TestStatSeesModeAndLinks(t *testing.T) {
	eachWayToLook(t, func(t *testing.T, s *site) {
		s.write("f", "1")
		w := s.stat("f")
		s.quiet()
		must(t, os.Chmod(s.at("f"), 0o400))
		w.until(func(now eddy.FileState) bool { return now.Info.Mode() == 0o400 })
		must(t, os.Link(s.at("f"), s.at("link")))
		w.until(func(now eddy.FileState) bool { return now.Info.Sys().(*syscall.Stat_t).Nlink == 2 })
		must(t, os.Chmod(s.at("link"), 0o600))
		s.write("link", "12")
		w.becomes("2")
	})
}

func TestStatDoesNotFollowAFinalLink(t *testing.T) {
	eachWayToLook(t, func(t *testing.T, s *site) {
		s.write("target", "1")
		must(t, os.Symlink("target", s.at("link")))
		w := s.stat("link")
		equal(t, "the type", w.State().Info.Mode().Type(), fs.ModeSymlink)
		s.write("target", "12")
		s.quiet()
		must(t, os.Symlink("abc", s.at("new")))
		s.rename("new", "link")
		w.becomes("3")
	})
}

func TestBecomingImpossibleToExamineIsAChange(t *testing.T) {
	eachWayToLook(t, func(t *testing.T, s *site) {
		w := s.stat("d/f")
		s.quiet()
		s.write("d", "")
		w.becomes(syscall.ENOTDIR.Error())
		must(t, os.Symlink("d", s.at("circle")))
		s.rename("circle", "d")
		w.becomes(syscall.ELOOP.Error())
		s.remove("d")
		must(t, os.Mkdir(s.at("d"), 0o700))
		s.write("d/f", "1")
		w.becomes("1")
	})
}

func TestStatOfADirectorySeesItsEntriesChange(t *testing.T) {
	eachWayToLook(t, func(t *testing.T, s *site) {
		old := time.Unix(1e9, 0)
		must(t, os.Chtimes(s.dir, old, old))
		w := s.stat("")
		s.quiet()
		s.write("f", "")
		w.until(func(now eddy.FileState) bool { return !now.Info.ModTime().Equal(old) })
	})
}
