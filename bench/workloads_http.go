package main

import "time"

var (
	webExample = contender{"Eddy", "web -addr 127.0.0.1:PORT"}
	webRoutes  = contender{"Eddy", "eddy http-routes PORT"}
	nginx      = contender{"nginx", "nginx -p . -c nginx-PORT.conf"}
	fasthttp   = contender{"fasthttp", "webpeers fasthttp PORT"}
	netHTTP    = contender{"net/http", "webpeers net-http PORT"}
)

func httpWorkloads() []workload {
	const short, long = 50 * time.Millisecond, 200 * time.Millisecond
	hello := []contender{webExample, fasthttp, nginx, netHTTP, {"evhttp", "http_libevent PORT"}}
	routers := []contender{webRoutes, {"fasthttp", "webpeers fasthttp-router PORT"}, netHTTP}
	files := []contender{{"Eddy", webExample.command + " -dir files"}, nginx}
	mounted := []contender{{"Eddy", "eddy http-mounted PORT"}, netHTTP}
	gateways := []contender{{"Eddy", "gateway -addr 127.0.0.1:PORT -to http://127.0.0.1:UPSTREAM"}, nginx}
	clients := []contender{{"Eddy", "eddy http-client PORT 256"}, {"fasthttp", "webpeers fasthttp-client PORT 256"}, {"net/http", "webpeers net-http-client PORT 256"}}
	return []workload{
		{name: "http-hello", title: "HTTP, `GET /hello`, 256 connections", load: "load http PORT 256 hello 1", contenders: hello, turn: short},
		{name: "http-pipelined", title: "HTTP, pipeline of 16", load: "load http PORT 256 hello 16", contenders: hello, turn: short},
		{name: "http-browser", title: "HTTP, a browser's request among 200 routes", load: "load http PORT 256 browser 1", contenders: routers, turn: short},
		{name: "http-file-4k", title: "HTTP, a file of 4 KiB", load: "load http PORT 256 small-file 1", contenders: files, turn: short},
		{name: "http-file-10m", title: "HTTP, a file of 10 MiB, 8 connections", load: "load http PORT 8 large-file 1", contenders: files, rounds: 25, turn: long},
		{name: "http-gateway-small", title: "`examples/gateway`, replies of 13 B", load: "load gateway PORT 256 hello UPSTREAM", contenders: gateways, rounds: 40, turn: 2 * short},
		{name: "http-gateway-bulk", title: "`examples/gateway`, replies of 10 MiB, 8 connections", load: "load gateway PORT 8 large-file UPSTREAM",
			contenders: gateways, rounds: 25, turn: long},
		{name: "http-client", title: "HTTP client, replies of 13 B", load: "load origin PORT 256", contenders: clients, kind: clientSpeed, turn: short},
		{name: "http-mounted", title: "HTTP, a mounted `net/http` handler", load: "load http PORT 256 hello 1", contenders: mounted, turn: short},
		{name: "http-allocations", title: "Request for `/hello`", load: "load allocations PORT 256 hello", kind: allocating, turn: long,
			contenders: []contender{webRoutes, fasthttp, netHTTP}},
		{name: "http-allocations-browser", title: "A browser's request among 200 routes", load: "load allocations PORT 256 browser", kind: allocating, turn: long,
			contenders: routers},
		{name: "http-idle", title: "Idle HTTP connection, of 15,000", load: "load hold-http PORT 15000", contenders: hello, kind: memoryUsed},
		{name: "http-idle-mounted", title: "The same, after a mounted `net/http` handler", load: "load hold-http PORT 15000", contenders: mounted, kind: memoryUsed},
	}
}
