package pathwatch

import (
	"errors"
	"os"
	"strings"
	"syscall"
)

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
			if rest = to + rest[len(name):]; strings.HasPrefix(to, "/") {
				dir = "/"
			}
		case errors.Is(err, syscall.EINVAL) && after != "": // not a link
			dir, rest = dir+name+"/", after
		default:
			return append(route, dir+rest)
		}
	}
}
