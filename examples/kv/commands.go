package main

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"

	"example.com/eddy/buffer"
)

type command struct {
	minArgs, maxArgs int
	subscribed       bool // a subscriber may use it
	run              func(c *client, args [][]byte)
}

var commands = map[string]command{
	"get":       {1, 1, false, (*client).get},
	"set":       {2, maxArgs, false, (*client).set},
	"del":       {1, maxArgs, false, (*client).del},
	"incr":      {1, 1, false, (*client).incr},
	"echo":      {1, 1, false, func(c *client, args [][]byte) { c.bulk(args[0]) }},
	"ping":      {0, 1, true, (*client).ping},
	"publish":   {2, 2, false, (*client).publish},
	"subscribe": {1, maxArgs, true, (*client).subscribe},
	"quit":      {0, maxArgs, true, (*client).quit},
	"host:":     {0, maxArgs, true, (*client).refuseHTTP},
}

func (c *client) execute(args [][]byte) {
	name, args := args[0], args[1:]
	var lower [16]byte // longer than any command's name
	n := copy(lower[:], name)
	for i, b := range lower[:n] {
		if 'A' <= b && b <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	switch cmd, ok := commands[string(lower[:n])]; {
	case !ok:
		c.fail("unknown command %.40q", name)
	case len(args) < cmd.minArgs || len(args) > cmd.maxArgs:
		c.fail("wrong number of arguments for %q", name)
	case len(c.subscriptions) > 0 && !cmd.subscribed:
		c.fail("only SUBSCRIBE, PING and QUIT are allowed while subscribed")
	default:
		cmd.run(c, args)
	}
}

func (c *client) get(args [][]byte) {
	switch e := c.lookup(args[0]); {
	case e == nil:
		c.reply("$-1\r\n")
	case len(e.value) < large:
		c.bulk(e.value)
	default:
		c.bulkRef(e.value)
	}
}

var units = map[string]time.Duration{"ex": time.Second, "px": time.Millisecond}

func (c *client) set(args [][]byte) {
	var ttl time.Duration
	if len(args) > 2 {
		unit := units[string(bytes.ToLower(args[2]))]
		if unit == 0 || len(args) != 4 {
			c.fail("syntax error: use SET key value [EX seconds | PX milliseconds]")
			return
		}
		n, ok := integer(args[3])
		if !ok || n <= 0 || n > int64(math.MaxInt64/unit) {
			c.fail("invalid expire time %.40q", args[3])
			return
		}
		ttl = time.Duration(n) * unit
	}
	c.expire(c.store(args[0], args[1]), ttl)
	c.reply("+OK\r\n")
}

func (c *client) del(keys [][]byte) {
	var n int64
	for _, key := range keys {
		if e := c.lookup(key); e != nil {
			c.remove(e)
			n++
		}
	}
	c.number(':', n)
}

func (c *client) incr(args [][]byte) {
	n, ok := int64(0), true
	if e := c.lookup(args[0]); e != nil {
		n, ok = integer(e.value)
	}
	if !ok || n == math.MaxInt64 {
		c.fail("value is not an integer or out of range")
		return
	}
	var digits [20]byte
	c.store(args[0], strconv.AppendInt(digits[:0], n+1, 10))
	c.number(':', n+1)
}

// integer reads a number only in canonical form: INCR must not turn "007" into "8".
func integer(p []byte) (int64, bool) {
	var digits [20]byte
	n, err := strconv.ParseInt(string(p[:min(len(p), len(digits))]), 10, 64)
	return n, err == nil && bytes.Equal(p, strconv.AppendInt(digits[:0], n, 10))
}

func (c *client) ping(args [][]byte) {
	switch {
	case len(c.subscriptions) > 0:
		c.reply("*2\r\n$4\r\npong\r\n")
		c.bulk(bytes.Join(args, nil))
	case len(args) > 0:
		c.bulk(args[0])
	default:
		c.reply("+PONG\r\n")
	}
}

func (c *client) subscribe(channels [][]byte) {
	for _, channel := range channels {
		name := string(channel)
		if c.channels[name] == nil {
			c.channels[name] = map[*client]bool{}
		}
		if !c.channels[name][c] {
			c.channels[name][c] = true
			c.subscriptions = append(c.subscriptions, name)
		}
		c.reply("*3\r\n$9\r\nsubscribe\r\n")
		c.bulk(channel)
		c.number(':', int64(len(c.subscriptions)))
	}
}

// publish never waits: all subscribers share one copy, and the write ends any that is too far behind.
func (c *client) publish(args [][]byte) {
	var message buffer.Buffer
	defer message.Reset()
	message.WriteString("*3\r\n$7\r\nmessage\r\n")
	for _, arg := range args {
		fmt.Fprintf(&message, "$%d\r\n%s\r\n", len(arg), arg)
	}
	var n int64
	for subscriber := range c.channels[string(args[0])] {
		if err := subscriber.conn.WriteShared(&message); err == nil {
			n++
		}
	}
	c.number(':', n)
}

func (c *client) quit([][]byte) {
	c.reply("+OK\r\n")
	c.hangUp()
}

// refuseHTTP keeps a web page from having a browser post commands to this port.
func (c *client) refuseHTTP([][]byte) {
	c.fail("this is not an HTTP server")
	c.hangUp()
}
