package web_test

import (
	"os"
	"testing/fstest"

	"example.com/eddy/web"
)

func ExampleFiles() {
	dir, err := os.MkdirTemp("", "public")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, fstest.MapFS{"guide/index.html": {Data: []byte("<h1>Guide</h1>")}}); err != nil {
		panic(err)
	}

	root, err := os.OpenRoot(dir)
	if err != nil {
		panic(err)
	}
	defer root.Close()
	var router web.Router
	router.Handle("GET /static/", web.Files(root, web.FilesConfig{Prefix: "/static/"}))
	serveOnce(router.Serve, "/static/guide", "")
	// Output: 200 OK <h1>Guide</h1> <nil>
}
