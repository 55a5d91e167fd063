package main

import "time"

func webSocketWorkloads() []workload {
	const turn = 50 * time.Millisecond
	echoes := []contender{webExample, {"gws", "webpeers gws PORT"}, {"gorilla", "webpeers gorilla PORT"}}
	deflating := []contender{{"Eddy", webExample.command + " -deflate"}, {"gws", "webpeers gws-deflate PORT"}, {"gorilla", "webpeers gorilla-deflate PORT"}}
	rooms := []contender{webExample, {"gws", "webpeers gws-room PORT"}}
	return []workload{
		{name: "ws-echo-512", title: "WebSocket echo, 512 B of text, 256 connections", load: "load ws PORT 256 512 ascii 1", contenders: echoes, turn: turn},
		{name: "ws-echo-batches", title: "WebSocket echo, in batches of 16", load: "load ws PORT 256 512 ascii 16", contenders: echoes, turn: turn},
		{name: "ws-echo-64k-binary", title: "WebSocket echo, 64 KiB, binary", load: "load ws PORT 256 65536 binary 1", contenders: echoes, rounds: 40, turn: 2 * turn},
		{name: "ws-echo-64k-text", title: "WebSocket echo, 64 KiB of text that is not ASCII", load: "load ws PORT 256 65536 unicode 1", contenders: echoes, rounds: 40, turn: 2 * turn},
		{name: "ws-room-burst", title: "WebSocket broadcast, 16 messages of 128 B to 10,000 members", load: "load room PORT 10000 128 16", contenders: rooms, kind: fanOut, rounds: 11, turn: 4 * turn},
		{name: "ws-room-single", title: "The same, one message", load: "load room PORT 10000 128 1", contenders: rooms, kind: fanOut, rounds: 21, turn: 4 * turn},
		{name: "ws-idle", title: "Idle WebSocket, of 15,000", load: "load hold-ws PORT 15000", contenders: echoes, kind: memoryUsed},
		{name: "ws-idle-deflate", title: "The same, after a compressed message", load: "load hold-ws-deflate PORT 15000", contenders: deflating, kind: memoryUsed},
	}
}
