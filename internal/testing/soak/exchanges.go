package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"example.com/eddy/internal/testing/assert"
)

// exchanges are what a client may do on its connection.
var exchanges = []struct {
	name string
	run  func(context.Context, *visit) error
	last bool // no other can follow
}{
	{"whole replies", getFrom("/whole/"), false},
	{"streamed replies", getFrom("/streamed/"), false},
	{"mounted replies", getFrom("/mounted/"), false},
	{"collected bodies", postTo("/collected", 1<<20), false},
	{"echoed bodies", postTo("/echoed", maxFlood), false},
	{"files", getFile, false},
	{"event streams", followEvents, true},
	{"echo sockets", echoMessages, true},
	{"topic members", joinTopic, true},
}

func (v *visit) newRequest(method, path string, body io.Reader) *http.Request {
	req := assert.Must(http.NewRequest(method, "http://localhost"+path, body))
	req.Header.Set(upstreamTLSField, strconv.FormatBool(v.secureUpstream))
	return req
}

func getFrom(path string) func(context.Context, *visit) error {
	return func(ctx context.Context, v *visit) error {
		p := v.piece(maxFlood)
		return v.roundTrip(ctx, v.newRequest(http.MethodGet, path+p.String(), nil), http.StatusOK, p.bytes())
	}
}

func postTo(path string, limit int) func(context.Context, *visit) error {
	return func(ctx context.Context, v *visit) error {
		body := v.piece(limit).bytes()
		req := v.newRequest(http.MethodPost, path, bytes.NewReader(body))
		if rand.N(2) == 0 {
			req.ContentLength = -1
		}
		return v.roundTrip(ctx, req, http.StatusOK, body)
	}
}

func getFile(ctx context.Context, v *visit) error {
	file := files[rand.N(len(files))]
	req := v.newRequest(http.MethodGet, "/files/"+file.String(), nil)
	if file.length < maxFlood && rand.N(2) == 0 {
		return v.roundTrip(ctx, req, http.StatusOK, file.bytes())
	}
	length := v.piece(file.length).length
	from := rand.N(file.length - length + 1)
	req.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", from, from+length-1))
	return v.roundTrip(ctx, req, http.StatusPartialContent, file.bytes()[from:][:length])
}

// roundTrip reads the reply while it writes the request, and ends as the visit is to.
func (v *visit) roundTrip(ctx context.Context, req *http.Request, status int, want []byte) error {
	v.halfClosed = v.ending == halfClosing
	written := make(chan error, 1)
	go func() {
		err := req.Write(v.conn)
		if err == nil && v.halfClosed {
			err = v.conn.CloseWrite()
		}
		written <- err
	}()
	v.dawdle(ctx)
	resp, err := v.readHead(req, status)
	if err != nil {
		return err
	}
	if v.ending == resetting {
		want = want[:rand.N(len(want))]
	}
	if err := v.expect(v.conn, resp.Body, want, v.slow); errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: a short body looks whole: %s", errWrong, err.Error())
	} else if err != nil || v.ending == resetting {
		return err
	}
	if err := expectEnd(resp.Body); err != nil {
		return err
	}
	if err := <-written; err != nil {
		return err
	}
	if v.halfClosed {
		return expectEnd(v.reader)
	}
	return nil
}

func (v *visit) readHead(req *http.Request, status int) (*http.Response, error) {
	resp, err := http.ReadResponse(v.reader, req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != status {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
		return nil, statusError{resp.StatusCode, string(body)}
	}
	return resp, nil
}

// get sends a request without a body, and reads the head of its reply.
func (v *visit) get(req *http.Request, status int) (*http.Response, error) {
	if err := req.Write(v.conn); err != nil {
		return nil, err
	}
	return v.readHead(req, status)
}

func followEvents(ctx context.Context, v *visit) error {
	next := randomPiece(1000)
	resp, err := v.get(v.newRequest(http.MethodGet, "/events/"+next.String(), nil), http.StatusOK)
	if err != nil {
		return err
	}
	v.dawdle(ctx)
	body := bufio.NewReader(resp.Body)
	for range 1 + rand.N(8) {
		if err := v.expectEvent(body, next); err != nil {
			return err
		}
		next.from++
	}
	if v.ending != halfClosing {
		return nil
	}
	v.halfClosed = true
	deadline := time.Now().Add(v.patience)
	for err = v.conn.CloseWrite(); err == nil; next.from++ {
		if time.Now().After(deadline) {
			return errors.New("the events go on after a half-close")
		}
		err = v.expectEvent(body, next)
	}
	if errors.Is(err, io.EOF) { // the server has ended the stream, as it must
		return nil
	}
	return err
}

// expectEvent skips comments, and reads one event.
func (v *visit) expectEvent(r *bufio.Reader, p piece) error {
	for {
		first, err := r.Peek(1)
		if err != nil {
			return err
		}
		if first[0] != ':' && first[0] != '\n' {
			return v.expect(v.conn, r, fmt.Appendf(nil, "id: %v\ndata: %x\n\n", p, p.bytes()), false)
		}
		if _, err := r.ReadBytes('\n'); err != nil {
			return err
		}
	}
}
