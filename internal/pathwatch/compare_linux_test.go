package pathwatch

import (
	"io/fs"
	"os"
	"syscall"
	"testing"
	"time"
)

type altered struct {
	fs.FileInfo
	stat syscall.Stat_t
}

func (a *altered) Sys() any           { return &a.stat }
func (a *altered) ModTime() time.Time { return time.Unix(a.stat.Mtim.Unix()) }

func TestEachAttributeCountsOnItsOwn(t *testing.T) {
	info, err := os.Lstat(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for name, alter := range map[string]func(*syscall.Stat_t){
		"nothing":     func(s *syscall.Stat_t) { s.Blocks++ },
		"device":      func(s *syscall.Stat_t) { s.Dev++ },
		"inode":       func(s *syscall.Stat_t) { s.Ino++ },
		"mode":        func(s *syscall.Stat_t) { s.Mode++ },
		"links":       func(s *syscall.Stat_t) { s.Nlink++ },
		"owner":       func(s *syscall.Stat_t) { s.Uid++ },
		"group":       func(s *syscall.Stat_t) { s.Gid++ },
		"device type": func(s *syscall.Stat_t) { s.Rdev++ },
		"size":        func(s *syscall.Stat_t) { s.Size++ },
		"access":      func(s *syscall.Stat_t) { s.Atim.Nsec++ },
		"write":       func(s *syscall.Stat_t) { s.Mtim.Nsec++ },
		"change":      func(s *syscall.Stat_t) { s.Ctim.Nsec++ },
	} {
		other := &altered{info, *info.Sys().(*syscall.Stat_t)}
		alter(&other.stat)
		if same := Same(info, other); same != (name == "nothing" || name == "access") {
			t.Errorf("%s differs: got %v", name, same)
		}
	}
}
