package web_test

import (
	"fmt"
	"net/http"

	"example.com/eddy/web"
)

// One route has moved to the loop, and an existing ServeMux keeps the rest.
func ExampleMount() {
	old := http.NewServeMux()
	old.HandleFunc("/users/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "user ", r.PathValue("id"))
	})

	var router web.Router
	router.Handle("GET /health", func(w web.Writer, _ web.Request) { w.Text(http.StatusOK, "fine") })
	router.Handle("/", web.Mount(old))
	serveOnce(router.Serve, "/users/7", "")
	// Output: 200 OK user 7 <nil>
}
