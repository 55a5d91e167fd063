package main

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
)

// The opcodes and flags in the first byte of a frame (RFC 6455, section 5.2).
const (
	opContinuation byte = 0
	opText         byte = 1
	opBinary       byte = 2
	opClose        byte = 8
	opPing         byte = 9
	opPong         byte = 10

	flagCompressed byte = 0x40
	flagFinal      byte = 0x80
)

// The payloads of a close.
const (
	normalClosure = "\x03\xe8"
	goingAway     = "\x03\xe9"
)

var errClosed = errors.New("the server has closed the WebSocket")

// A socket is the client's end of a WebSocket. It shares no code with package websocket.
type socket struct {
	*visit
	deflate, closeSent bool
	inflater           io.Reader
}

func (v *visit) upgrade(path string) (*socket, error) {
	const key, accept = "dGhlIHNhbXBsZSBub25jZQ==", "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=" // RFC 6455, section 1.3
	s := &socket{visit: v, deflate: rand.N(4) == 0}
	req := v.newRequest(http.MethodGet, path, nil)
	req.Header.Set("Connection", "Upgrade")
	req.Header.Set("Upgrade", "websocket")
	req.Header.Set("Sec-WebSocket-Version", "13")
	req.Header.Set("Sec-WebSocket-Key", key)
	if s.deflate {
		req.Header.Set("Sec-WebSocket-Extensions", "permessage-deflate")
	}
	resp, err := v.get(req, http.StatusSwitchingProtocols)
	if err != nil {
		return nil, err
	}
	return s, v.compare([]byte(resp.Header.Get("Sec-WebSocket-Accept")), []byte(accept))
}

// send sends a message in one frame or two.
func (s *socket) send(kind byte, data []byte) error {
	if rand.N(4) == 0 {
		cut := rand.N(len(data))
		if err := s.writeFrame(kind, data[:cut]); err != nil {
			return err
		}
		kind, data = opContinuation, data[cut:]
	}
	return s.writeFrame(flagFinal|kind, data)
}

func (s *socket) sendClose() error {
	s.closeSent = true
	return s.writeFrame(flagFinal|opClose, []byte(normalClosure))
}

func (s *socket) writeFrame(first byte, payload []byte) error {
	const masked = 0x80
	frame := []byte{first}
	switch n := len(payload); {
	case n < 126:
		frame = append(frame, masked|byte(n))
	case n < 1<<16:
		frame = binary.BigEndian.AppendUint16(append(frame, masked|126), uint16(n))
	default:
		frame = binary.BigEndian.AppendUint64(append(frame, masked|127), uint64(n))
	}
	mask := [4]byte(binary.BigEndian.AppendUint32(nil, rand.Uint32()))
	frame = append(append(frame, mask[:]...), payload...)
	body := frame[len(frame)-len(payload):]
	for i := range body {
		body[i] ^= mask[i%4]
	}
	_, err := s.conn.Write(frame)
	return err
}

func (s *socket) readFrame() (first byte, payload []byte, err error) {
	var head [2]byte
	if _, err := io.ReadFull(s.reader, head[:]); err != nil {
		return 0, nil, err
	}
	length := uint64(head[1])
	if length >= 126 {
		var long [8]byte
		width := map[uint64]int{126: 2, 127: 8}[length]
		if _, err := io.ReadFull(s.reader, long[8-width:]); err != nil {
			return 0, nil, err
		}
		length = binary.BigEndian.Uint64(long[:])
	}
	if head[1] > 127 || length > maxFlood {
		return 0, nil, fmt.Errorf("%w: a frame begins with %x, and has the length %d", errWrong, head, length)
	}
	payload = make([]byte, length)
	_, err = io.ReadFull(s.reader, payload)
	return head[0], payload, err
}

// receive answers pings, and returns the next message. The server sends each in one frame.
func (s *socket) receive(kind byte) ([]byte, error) {
	for {
		first, payload, err := s.readFrame()
		switch {
		case err != nil:
			return nil, err
		case first == flagFinal|kind:
			return payload, nil
		case first == flagFinal|flagCompressed|kind && s.deflate:
			return s.inflate(payload)
		case first == flagFinal|opClose && string(payload) == normalClosure && s.closeSent:
			return nil, errClosed
		case first == flagFinal|opClose && bytes.HasPrefix(payload, []byte(goingAway)):
			return nil, errGoingAway
		case first != flagFinal|opPing:
			return nil, fmt.Errorf("%w: a frame begins with %x, and holds %.40q", errWrong, first, payload)
		case !s.closeSent:
			if err := s.writeFrame(flagFinal|opPong, payload); err != nil {
				return nil, err
			}
		}
	}
}

func (s *socket) inflate(payload []byte) ([]byte, error) {
	const tail = "\x00\x00\xff\xff" + "\x01\x00\x00\xff\xff" // what the sender has cut off, and a final block
	source := io.MultiReader(bytes.NewReader(payload), strings.NewReader(tail))
	if s.inflater == nil {
		s.inflater = flate.NewReader(source)
	} else {
		_ = s.inflater.(flate.Resetter).Reset(source, nil) // it never fails
	}
	message, err := io.ReadAll(s.inflater)
	if err != nil {
		return nil, fmt.Errorf("%w: %s", errWrong, err.Error())
	}
	return message, nil
}

// finish completes the closing handshake. Text that comes meanwhile goes to late.
func (s *socket) finish(late func([]byte) error) (err error) {
	if !s.closeSent {
		err = s.sendClose()
	}
	for err == nil {
		var message []byte
		if message, err = s.receive(opText); err == nil {
			err = late(message)
		}
	}
	if errors.Is(err, errClosed) {
		return expectEnd(s.reader)
	}
	return err
}
