package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/websocket"
)

// A tab is driven through the DevTools protocol. With no session it stands for the browser.
type tab struct {
	*socket
	session string
}

// withChromium runs a test with a headless browser that can reach only loopback.
func withChromium(t *testing.T, test func(browser tab)) {
	t.Helper()
	args := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-port=0", "--user-data-dir=" + t.TempDir()}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // or it will not start
	}
	cmd := proctest.Tool(t, "chromium", append(args, "about:blank")...)
	stderr := bufio.NewReader(assert.Must(cmd.StderrPipe()))
	assert.OK(t, cmd.Start())
	var said, url string
	for found := false; !found; {
		line, err := stderr.ReadString('\n')
		if said += line; err != nil {
			t.Fatalf("Chromium ended with %v:\n%s", cmd.Wait(), said)
		}
		url, found = strings.CutPrefix(strings.TrimSpace(line), "DevTools listening on ")
	}
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, stderr) // which lasts while any of its processes may write to the directory
		_ = cmd.Wait()
		close(ended)
	}()
	t.Cleanup(func() { <-ended })
	browser := tab{socket: dialSocket(t, url, websocket.Config{})}
	test(browser)
	browser.send(text(`{"id": 0, "method": "Browser.close"}`)) // a kill would leave temporary files
	<-ended
}

// A result has those fields of the commands' results that are used here.
type result struct {
	TargetID, SessionID string
	Result              struct{ Value string }
	ExceptionDetails    json.RawMessage
}

// call runs a command, whose parameters are the fields of a JSON object.
func (b tab) call(method, parameters string) result {
	b.t.Helper()
	b.send(text(fmt.Sprintf(`{"id": 1, "sessionId": %q, "method": %q, "params": {%s}}`, b.session, method, parameters)))
	for {
		var reply struct {
			ID     int // zero in an event
			Result result
			Error  json.RawMessage
		}
		data := b.receive().data
		assert.OK(b.t, json.Unmarshal([]byte(data), &reply))
		if reply.Error != nil || reply.Result.ExceptionDetails != nil {
			b.t.Fatalf("%s {%s}: %s", method, parameters, data)
		}
		if reply.ID != 0 {
			return reply.Result
		}
	}
}

func quote(s string) string { return string(assert.Must(json.Marshal(s))) }

func (b tab) newTab(url string) tab {
	b.t.Helper()
	target := b.call("Target.createTarget", `"url": "about:blank"`).TargetID
	page := tab{b.socket, b.call("Target.attachToTarget", `"flatten": true, "targetId": `+quote(target)).SessionID}
	page.call("Page.navigate", `"url": `+quote(url))
	return page
}

// eval returns the value of a JavaScript expression, as a string.
func (b tab) eval(expression string) string {
	b.t.Helper()
	return b.call("Runtime.evaluate", `"expression": `+quote("String("+expression+")")).Result.Value
}

func (b tab) await(condition string) {
	b.t.Helper()
	assert.Eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

// enter types a line into whatever has the focus, and presses Enter.
func (b tab) enter(line string) {
	b.t.Helper()
	b.call("Page.bringToFront", "")
	b.await(`document.activeElement.matches("input")`)
	b.call("Input.insertText", `"text": `+quote(line))
	b.call("Input.dispatchKeyEvent", `"type": "keyDown", "key": "Enter", "text": "\r"`)
}
