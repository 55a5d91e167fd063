package main

import (
	"fmt"
	"log"
	"os"

	"example.com/eddy/bench/site"
	"example.com/eddy/bench/turn"
)

// A page is a request, and the body that its reply must have.
type page struct{ request, body []byte }

// browserFields makes, with Host and the request line, a head of 15 fields and 700 bytes.
const browserFields = "Connection: keep-alive\r\n" +
	"sec-ch-ua: \"Chromium\";v=\"130\", \"Not?A_Brand\";v=\"99\"\r\n" +
	"sec-ch-ua-mobile: ?0\r\n" +
	"sec-ch-ua-platform: \"Linux\"\r\n" +
	"Upgrade-Insecure-Requests: 1\r\n" +
	"User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/130.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
	"Sec-Fetch-Site: same-origin\r\n" +
	"Sec-Fetch-Mode: navigate\r\n" +
	"Sec-Fetch-Dest: document\r\n" +
	"Referer: http://localhost/shop/orders\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\n" +
	"Accept-Language: en-GB,en;q=0.9\r\n" +
	"Cookie: theme=dark; currency=euro; visitor=6f1c2a9e4b7d40c3a85e1f0b9d2c7e64\r\n"

func get(path, fields string) []byte {
	return fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", path, fields)
}

func newPage(name string) page {
	file := func(path string) []byte { return turn.Must(os.ReadFile(path)) }
	switch name {
	case "hello":
		return page{get("/hello", ""), []byte(site.Greeting)}
	case "browser":
		return page{get("/shop/orders/8675309/items", browserFields), []byte("8675309")}
	case "small-file":
		return page{get("/"+site.SmallFile, ""), file(site.SmallFile)}
	case "large-file":
		return page{get("/"+site.LargeFile, ""), file(site.LargeFile)}
	}
	log.Fatalf("no page %q", name)
	return page{}
}

// upstream returns the page with a path that a gateway passes on.
func (p page) upstream() page { return page{get("/upstream/page", ""), p.body} }
