package clienttest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/web"
)

// serveAsAsked repeats the request's name as often as its query says, in the way that this says.
func serveAsAsked(w http.ResponseWriter, r *http.Request) {
	name, _ := io.ReadAll(r.Body) // one that is cut short belongs to a request that was cancelled
	query := r.URL.Query()
	body := strings.Repeat(string(name), assert.Must(strconv.Atoi(query.Get("times"))))
	switch query.Get("way") {
	case "0":
		w.Header().Set("Connection", "close")
	case "1":
		w.Header().Set("Content-Encoding", "gzip")
		body = compress(body)
	case "2":
		http.Redirect(w, r, "/?times="+query.Get("times"), http.StatusTemporaryRedirect)
		return
	}
	fmt.Fprint(w, body)
}

// Requests share a few connections while they are paused, resumed and cancelled at random.
func TestEachRequestGetsItsOwnResponse(t *testing.T) {
	for seed, proxied := range []bool{false, true} {
		t.Run(fmt.Sprint("proxied ", proxied), func(t *testing.T) {
			const requests, atOnce = 300, 12
			r, random := newRig(t, web.ClientConfig{MaxConns: 5, MaxIdle: 2}), rand.New(rand.NewPCG(uint64(seed), 0))
			site := serveGo(t, !proxied, serveAsAsked).URL
			if proxied {
				site = r.gatewayTo(site, web.ProxyConfig{}, web.Config{}).front
			}
			var calls []web.Call
			ended, whole := 0, 0
			begin := func() {
				name, times, got := fmt.Sprint("request ", len(calls), ";"), 1<<random.IntN(15), []byte{}
				req := web.ClientRequest{Method: "PUT", URL: fmt.Sprint(site, "?way=", random.IntN(6), "&times=", times), Body: []byte(name)}
				call := r.Do(t.Context(), req, func(resp web.Response, err error) {
					got, want := string(got)+string(resp.Body()), strings.Repeat(name, times)
					if ended++; err == nil && got == want {
						whole++
					} else if !errors.Is(err, context.Canceled) || !strings.HasPrefix(want, got) {
						t.Errorf("%s got %d bytes of %d, %.40q and %v", name, len(got), len(want), got, err)
					}
				})
				if calls = append(calls, call); random.IntN(2) == 0 {
					call.Stream(func(piece []byte) {
						if got = append(got, piece...); random.IntN(3) == 0 {
							call.Pause()
							r.loop.After(0, call.Resume)
						}
					})
				}
			}
			r.until("every request to end", func() bool {
				for len(calls) < requests && len(calls)-ended < atOnce {
					if begin(); random.IntN(4) == 0 {
						calls[max(len(calls)-1-random.IntN(2*atOnce), 0)].Cancel(nil)
					}
				}
				return ended == requests
			})
			if whole < requests/2 {
				t.Errorf("only %d responses were whole", whole)
			}
		})
	}
}
