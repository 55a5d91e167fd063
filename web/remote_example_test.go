package web_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"

	"example.com/eddy/web"
)

// Work that blocks, or takes long, runs on another goroutine.
func ExampleRemote_Text() {
	serveOnce(func(w web.Writer, r web.Request) {
		remote, word := w.Remote(), r.Query().Get("word")
		go func() {
			sum := sha256.Sum256([]byte(word))
			remote.Text(http.StatusOK, fmt.Sprintf("%x", sum[:4]))
		}()
	}, "/?word=abc", "")
	// Output: 200 OK ba7816bf <nil>
}

// A goroutine writes at the pace of the client.
func ExampleRemote_Write() {
	serveOnce(func(w web.Writer, _ web.Request) {
		remote := w.Remote()
		go func() {
			defer remote.Abort(nil) // unless it has ended
			for i := range 3 {
				if _, err := fmt.Fprint(remote, i, ","); err != nil {
					return
				}
			}
			remote.End()
		}()
	}, "/", "")
	// Output: 200 OK 0,1,2, <nil>
}
