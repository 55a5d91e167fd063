package websocket

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/eddy"
)

// A Topic sends each message that is published to all of its members, which may be on any loops. The zero value has no
// members and is ready to use. It needs no closing, and must not be copied.
//
// All members get its messages in the same order. They get those of one publisher in the order of the calls, also across
// topics, and before what is later given to [Conn.Send] or [Conn.Close]. A slow member never holds up the others: see
// [Config.MaxBacklog].
type Topic struct {
	mu     sync.Mutex
	shards []*shard // one for each loop that has members

	members, deflating atomic.Int64
}

// A shard is the members of a topic on one loop, and belongs to that.
type shard struct {
	topic   *Topic
	queue   *broadcastQueue
	members []*subscription
	byConn  map[*Conn]*subscription // the same, from the first search that would be long
	last    int64                   // the position of its last message in the queue, or zero
}

// maxSearched is the longest list of subscriptions that is searched.
const maxSearched = 32

// A subscription knows its places in the lists of its shard and its connection.
type subscription struct {
	c               *Conn
	shard           *shard
	inShard, inConn int32
}

var errPublishing = fmt.Errorf("websocket: 64 MiB of published messages are waiting for a loop: %w", eddy.ErrFull)

// Publish sends a copy of a message to the topic's members. Any goroutine may call it, and it never waits for a loop. The
// message is framed once, and compressed once for those that deflate.
//
// It fails, sending to none, with [ErrInvalid] as [Conn.Send] does, or with [eddy.ErrFull] if a loop is 64 MiB behind
// its publishers.
func (t *Topic) Publish(kind Kind, data []byte) error {
	if err := checkMessage(kind, data); err != nil || t.Len() == 0 {
		return err
	}
	b := newBroadcast(kind, data, t.deflating.Load() > 0)
	defer b.release()
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.shards, func(sh *shard) bool { return sh.queue.isFull() }) {
		return errPublishing
	}
	for _, sh := range t.shards {
		sh.queue.add(sh, b)
	}
	return nil
}

// Len returns how many members the topic has. Any goroutine may call it.
func (t *Topic) Len() int { return int(t.members.Load()) }

// Subscribe makes the connection a member of t, which gets what is published from now on, until Unsubscribe or its close.
// It does nothing for a member, or for a connection that is closing.
func (c *Conn) Subscribe(t *Topic) {
	c.Loop().AssertOwner("Conn.Subscribe")
	if c.phase != open || c.subscriptionTo(t) != nil {
		return
	}
	queue, ext := &c.loopState().broadcasts, c.needExtension()
	queue.catchUp(c) // and so it gets none of the topic's earlier messages
	sh := t.needShard(queue)
	sub := &subscription{c, sh, int32(len(sh.members)), int32(len(ext.subscriptions))}
	sh.members, ext.subscriptions = append(sh.members, sub), append(ext.subscriptions, sub)
	if sh.byConn != nil {
		sh.byConn[c] = sub
	}
	t.count(c, +1)
}

// Unsubscribe undoes Subscribe. What has been published until now is still sent.
func (c *Conn) Unsubscribe(t *Topic) {
	c.Loop().AssertOwner("Conn.Unsubscribe")
	if sub := c.subscriptionTo(t); sub != nil {
		c.catchUp()
		sub.end()
	}
}

// catchUp queues what has been published to the connection, so that what comes next follows it.
func (c *Conn) catchUp() {
	if len(c.extension().subscriptions) > 0 && c.phase == open {
		c.loopState().broadcasts.catchUp(c)
	}
}

func (c *Conn) leaveTopics() {
	for len(c.extension().subscriptions) > 0 {
		c.ext.subscriptions[0].end()
	}
}

func (c *Conn) subscriptionTo(t *Topic) *subscription {
	if sh := t.findShard(&c.loopState().broadcasts); sh != nil {
		return sh.find(c)
	}
	return nil
}

// find searches the shorter of its own list and the connection's.
func (sh *shard) find(c *Conn) *subscription {
	list := c.extension().subscriptions
	if len(sh.members) < len(list) {
		list = sh.members
	}
	if len(list) > maxSearched {
		return sh.index()[c]
	}
	for _, sub := range list {
		if sub.c == c && sub.shard == sh {
			return sub
		}
	}
	return nil
}

func (sh *shard) index() map[*Conn]*subscription {
	if sh.byConn == nil {
		sh.byConn = make(map[*Conn]*subscription, len(sh.members))
		for _, sub := range sh.members {
			sh.byConn[sub.c] = sub
		}
	}
	return sh.byConn
}

// end gives its places in both lists to the last of each.
func (sub *subscription) end() {
	sh, ext := sub.shard, sub.c.ext
	last := sh.members[len(sh.members)-1]
	sh.members[sub.inShard], last.inShard = last, sub.inShard
	sh.members = dropLast(sh.members)
	delete(sh.byConn, sub.c)

	last = ext.subscriptions[len(ext.subscriptions)-1]
	ext.subscriptions[sub.inConn], last.inConn = last, sub.inConn
	ext.subscriptions = dropLast(ext.subscriptions)

	sh.topic.count(sub.c, -1)
	if len(sh.members) == 0 {
		sh.topic.removeShard(sh)
	}
}

func dropLast(list []*subscription) []*subscription {
	list = slices.Delete(list, len(list)-1, len(list))
	if cap(list) > maxSearched && len(list) < cap(list)/4 {
		return append([]*subscription(nil), list...)
	}
	return list
}

func (t *Topic) count(c *Conn, change int64) {
	t.members.Add(change)
	if c.deflates() {
		t.deflating.Add(change)
	}
}

func (t *Topic) findShard(queue *broadcastQueue) *shard {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.shards, func(sh *shard) bool { return sh.queue == queue }); i >= 0 {
		return t.shards[i]
	}
	return nil
}

// needShard is called on the queue's loop, and no other adds or removes that shard.
func (t *Topic) needShard(queue *broadcastQueue) *shard {
	sh := t.findShard(queue)
	if sh == nil {
		sh = &shard{topic: t, queue: queue}
		t.mu.Lock()
		t.shards = append(t.shards, sh)
		t.mu.Unlock()
	}
	return sh
}

func (t *Topic) removeShard(sh *shard) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.shards = slices.DeleteFunc(t.shards, func(other *shard) bool { return other == sh })
}
