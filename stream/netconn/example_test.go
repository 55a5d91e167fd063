package netconn_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"example.com/eddy"
	"example.com/eddy/stream"
	"example.com/eddy/stream/netconn"
)

// Package net/http serves over a group of loops.
func ExampleNewListener() {
	group, err := eddy.NewGroup(0, eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	srv, err := stream.ListenGroup(group, "tcp", "127.0.0.1:0", stream.ServerConfig{})
	if err != nil {
		log.Fatal(err)
	}
	defer group.Close()
	web := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "hello over", r.Proto)
	})}
	go func() { _ = web.Serve(netconn.NewListener(srv)) }()

	ctx := context.Background()
	go func() {
		defer group.Stop() // last: the connections need their loops
		if resp, err := http.Get("http://" + srv.Addr().String()); err == nil {
			_, _ = io.Copy(os.Stdout, resp.Body)
			resp.Body.Close()
		}
		fmt.Println(web.Shutdown(ctx))
	}()
	fmt.Println(group.Run(ctx))
	// Output:
	// hello over HTTP/1.1
	// <nil>
	// <nil>
}
