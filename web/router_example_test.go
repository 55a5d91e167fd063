package web_test

import (
	"net/http"

	"example.com/eddy/web"
)

// Middleware is a function from one Handler to another.
func ExampleRouter() {
	private := func(next web.Handler) web.Handler {
		return func(w web.Writer, r web.Request) {
			if err := w.SetHeader("Cache-Control", "private"); err != nil {
				w.Abort(err)
				return
			}
			next(w, r)
		}
	}
	var router web.Router
	router.Handle("GET /{$}", func(w web.Writer, _ web.Request) { w.Text(http.StatusOK, "home") })
	router.Handle("POST /users/{name}/notes", private(func(w web.Writer, r web.Request) {
		w.Text(http.StatusCreated, "a note for "+r.PathValue("name"))
	}))
	serveOnce(router.Serve, "/users/Ada%20L/notes", "text")
	// Output: 201 Created a note for Ada L <nil>
}
