package web_test

import (
	"strconv"
	"time"

	"example.com/eddy/web"
)

// A client that reconnects is given the events after the last one that it has had.
func ExampleStartEvents() {
	serveOnce(func(w web.Writer, r web.Request) {
		events, err := web.StartEvents(w, r, web.EventsConfig{})
		if err != nil {
			w.Abort(err)
			return
		}
		id, _ := strconv.Atoi(r.Header().Get("Last-Event-ID"))
		ticker := r.Loop().Every(10*time.Millisecond, func() {
			id++
			if events.Send(web.Event{ID: strconv.Itoa(id), Data: "tick"}) != nil || id >= 2 {
				events.End()
			}
		})
		r.OnEnd(func(web.Outcome) { ticker.Stop() })
	}, "/", "")
	// Output:
	// 200 OK id: 1
	// data: tick
	//
	// id: 2
	// data: tick
	//
	//  <nil>
}
