package main

import "time"

var (
	webExample = contender{"Eddy", "web -addr 127.0.0.1:PORT"}
	nginx      = contender{"nginx", "nginx -p . -c nginx-PORT.conf"}
	fasthttp   = contender{"fasthttp", "webpeers fasthttp PORT"}
	netHTTP    = contender{"net/http", "webpeers net-http PORT"}
)

func httpWorkloads() []workload {
	const short = 50 * time.Millisecond
	hello := []contender{webExample, fasthttp, nginx, netHTTP, {"evhttp", "http_libevent PORT"}}
	return []workload{
		{name: "http-hello", title: "HTTP, `GET /hello`, 256 connections", load: "load http PORT 256 hello 1", contenders: hello, turn: short},
		{name: "http-pipelined", title: "HTTP, pipeline of 16", load: "load http PORT 256 hello 16", contenders: hello, turn: short},
		{name: "http-idle", title: "Idle HTTP connection, of 15,000", load: "load hold-http PORT 15000", contenders: hello, kind: memoryUsed},
	}
}
