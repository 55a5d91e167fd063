package web_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/url"

	"example.com/eddy"
	"example.com/eddy/web"
)

// clientSite serves handler until loop closes.
func clientSite(loop *eddy.Loop, handler web.Handler) (url string) {
	srv, err := web.Listen(loop, "tcp", "127.0.0.1:0", handler, web.Config{})
	if err != nil {
		log.Fatal(err)
	}
	return "http://" + srv.Addr().String()
}

func clientLoop() (*eddy.Loop, *web.Client) {
	loop, err := eddy.New(eddy.Config{})
	if err != nil {
		log.Fatal(err)
	}
	direct := func(*url.URL) (*url.URL, error) { return nil, nil } // whatever the environment says
	client, err := web.NewClient(loop, web.ClientConfig{Proxy: direct})
	if err != nil {
		log.Fatal(err)
	}
	return loop, client
}

func clientGreet(w web.Writer, r web.Request) { w.Text(http.StatusOK, "hello from "+r.Path()) }

func ExampleClient_Get() {
	loop, client := clientLoop()
	defer loop.Close()
	site := clientSite(loop, clientGreet)

	client.Get(context.Background(), site+"/page", func(resp web.Response, err error) {
		defer loop.Stop()
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Printf("%d, %s: %s\n", resp.Status(), resp.Header().Get("Content-Type"), resp.Body())
	})
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// 200, text/plain; charset=utf-8: hello from /page
	// eddy: loop stopped
}

// Neither body is ever held whole.
func ExampleClient_Start() {
	loop, client := clientLoop()
	defer loop.Close()
	site := clientSite(loop, func(w web.Writer, r web.Request) {
		r.Stream(func(piece []byte) { w.Write(piece) }, func() { w.End() })
	})

	block, blocksLeft, received := make([]byte, 10_000), 500, 0
	call := client.Start(context.Background(), web.ClientRequest{Method: "POST", URL: site}, -1, func(resp web.Response, err error) {
		fmt.Println(resp.Status(), received, err)
		loop.Stop()
	})
	call.Stream(func(piece []byte) { received += len(piece) })
	produce := func() {
		for ; blocksLeft > 0 && !call.Full(); blocksLeft-- {
			call.Write(block)
		}
		if blocksLeft == 0 {
			call.End()
		}
	}
	call.OnDrained(produce)
	produce()
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// 200 5000000 <nil>
	// eddy: loop stopped
}

func ExampleReverseProxy() {
	loop, client := clientLoop()
	defer loop.Close()
	proxy, err := web.ReverseProxy(clientSite(loop, clientGreet)+"/v2", web.ProxyConfig{})
	if err != nil {
		log.Print(err)
		return
	}

	client.Get(context.Background(), clientSite(loop, proxy)+"/page", func(resp web.Response, err error) {
		fmt.Println(string(resp.Body()), err)
		loop.Stop()
	})
	fmt.Println(loop.Run(context.Background()))
	// Output:
	// hello from /v2/page <nil>
	// eddy: loop stopped
}
