package main

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strconv"
)

// echoMessages sends messages on a WebSocket, and expects them back.
func echoMessages(ctx context.Context, v *visit) error {
	return v.converse(ctx, "/socket", func(s *socket) (func() error, error) {
		kind, data := opBinary, v.piece(400<<10).bytes()
		if rand.N(2) == 0 {
			kind, data = opText, hex.AppendEncode(nil, data)
		}
		return func() error {
			got, err := s.receive(kind)
			if err != nil {
				return err
			}
			return v.compare(got, data)
		}, s.send(kind, data)
	}, func([]byte) error { return fmt.Errorf("%w: a message came that was not sent", errWrong) })
}

// joinTopic publishes messages, and checks that those of all members come whole, in order and without a gap.
func joinTopic(ctx context.Context, v *visit) error {
	var last int
	check := func(message []byte) error {
		number, rest, _ := bytes.Cut(message, []byte(" "))
		serial, err := strconv.Atoi(string(number))
		if err != nil || last != 0 && serial != last+1 {
			return fmt.Errorf("%w: message %.20q of a topic follows %d", errWrong, number, last)
		}
		last = serial
		name, _, _ := bytes.Cut(rest, []byte(" "))
		p, err := parsePiece(string(name))
		if err != nil {
			return err
		}
		return v.compare(rest, topicMessage(p))
	}
	return v.converse(ctx, "/topic", func(s *socket) (func() error, error) {
		own := topicMessage(randomPiece(1000))
		return func() error {
			for {
				message, err := s.receive(opText)
				if err == nil {
					err = check(message)
				}
				if err != nil || bytes.HasSuffix(message, own) {
					return err
				}
			}
		}, s.send(opText, own)
	}, check)
}

func topicMessage(p piece) []byte { return fmt.Appendf(nil, "%v %x", p, p.bytes()) }

// converse opens a WebSocket, has a few turns on it, and ends it as the visit is to. In a turn, send
// returns the function that reads the answer. Messages that follow the last answer go to late.
func (v *visit) converse(ctx context.Context, path string, send func(*socket) (func() error, error), late func([]byte) error) error {
	s, err := v.upgrade(path)
	if err != nil {
		return err
	}
	for last := false; !last; {
		last = rand.N(3) == 0 || !v.awaitTurn(ctx)
		v.extendDeadline()
		readAnswer, err := send(s)
		if err != nil || last && v.ending == resetting {
			return err
		}
		if last && v.ending == halfClosing {
			if err := s.sendClose(); err != nil {
				return err
			}
			if err := v.conn.CloseWrite(); err != nil {
				return err
			}
		}
		v.dawdle(ctx)
		if err := readAnswer(); err != nil {
			return err
		}
		v.count("messages")
	}
	return s.finish(late)
}
