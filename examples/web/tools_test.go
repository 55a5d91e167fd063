package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
)

// needSlowTools keeps programs that take seconds to start out of an ordinary run.
func needSlowTools(t *testing.T, names string) {
	t.Helper()
	if os.Getenv("EDDY_TEST_TOOLS") != "1" {
		t.Skipf("set EDDY_TEST_TOOLS=1 to test with %s", names)
	}
}

// tool runs a program to its end, and returns its standard output and standard error.
func tool(t *testing.T, input []byte, name string, args ...string) (out, log string) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := proctest.Tool(t, name, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %v\n%.2000s\n%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), stderr.String()
}

// curl checks the body that curl prints, and returns its trace, which has both heads.
func (s server) curl(input, want []byte, path string, args ...string) (trace string) {
	s.t.Helper()
	options := []string{"--disable", "--noproxy", "*", "--silent", "--verbose", s.url + path}
	if s.certFile != "" {
		options = append(options, "--cacert", s.certFile)
	}
	got, trace := tool(s.t, input, "curl", append(options, args...)...)
	if got != string(want) {
		s.t.Errorf("curl %s %q printed %d bytes (%.60q), want %d (%.60q)\n%s", path, args, len(got), got, len(want), want, trace)
	}
	return trace
}

func TestCurlGets(t *testing.T) {
	eachScheme(t, func(t *testing.T, s server) {
		trace := s.curl(nil, []byte(helloWorld+"1"+helloWorld+"0"), "/hello", s.url+"/hello", "--write-out", "%{num_connects}")
		wantText(t, trace, "< HTTP/1.1 200 OK", "< Content-Type: text/plain")
		// With ALPN, some versions would offer only http/1.0, and the server only http/1.1.
		wantText(t, s.curl(nil, []byte(helloWorld), "/hello", "--http1.0", "--no-alpn"), "< Connection: close")
	})
}

func TestCurlUploads(t *testing.T) {
	body := streamtest.Noise(2 << 20)
	eachScheme(t, func(t *testing.T, s server) {
		sized := s.curl(body, body, "/echo", "--data-binary", "@-", "--header", "Expect:")
		wantText(t, sized, fmt.Sprint("> Content-Length: ", len(body)))
		chunked := s.curl(body, body, "/echo", "--request", "POST", "--upload-file", "-", "--header", "Expect:")
		wantText(t, chunked, "> Transfer-Encoding: chunked")
	})
}

func TestCurlExpects(t *testing.T) {
	body := streamtest.Noise(100 << 10)
	upload := []string{"--data-binary", "@-", "--header", "Expect: 100-continue", "--expect100-timeout", "100", "--write-out", "%{size_upload}"}
	eachScheme(t, func(t *testing.T, s server) {
		wantText(t, s.curl(body, fmt.Append(nil, string(body), len(body)), "/echo", upload...), "< HTTP/1.1 100 Continue")
		wantText(t, s.curl(body, []byte("not found\n0"), "/nowhere", upload...), "< HTTP/1.1 404", "< Connection: close")
	})
}

func TestCurlGetsRanges(t *testing.T) {
	dir, file := t.TempDir(), streamtest.Noise(1_000_000)
	writeFile(t, dir, "noise", file)
	eachScheme(t, func(t *testing.T, s server) {
		const path = "/files/noise"
		wantText(t, s.curl(nil, file[10:20], path, "--range", "10-19"), "< HTTP/1.1 206", "< Content-Range: bytes 10-19/1000000")
		wantText(t, s.curl(nil, file[len(file)-5:], path, "--range", "-5"), "< HTTP/1.1 206")
		wantText(t, s.curl(nil, file[1234:], path, "--continue-at", "1234"), "< HTTP/1.1 206")
		wantText(t, s.curl(nil, file, path, "--range", "0-1,5-6"), "< HTTP/1.1 200")
		wantText(t, s.curl(nil, nil, path, "--range", "1000000-", "--output", os.DevNull), "< HTTP/1.1 416", "< Content-Range: bytes */1000000")
	}, "-dir", dir)
}

// wrkScript ends wrk after a number of right replies, or at the first wrong one. By itself wrk runs for
// a time, and does not look at what comes back.
const wrkScript = `
local left = 1000
function response(status, headers, body)
  left = left - 1
  if status ~= 200 or body ~= "Hello, World!" or headers["Connection"] then
    print(status, body, headers["Connection"])
    os.exit(1)
  elseif left == 0 then
    print("all were right")
    os.exit(0)
  end
end
`

func TestWrk(t *testing.T) {
	script := writeFile(t, t.TempDir(), "check.lua", []byte(wrkScript))
	eachScheme(t, func(t *testing.T, s server) {
		out, _ := tool(t, nil, "wrk", "--threads", "1", "--connections", "8", "--duration", "50s", "--script", script, s.url+"/hello")
		wantText(t, out, "all were right")
	}, "-loops", "2")
}

func TestH2load(t *testing.T) {
	const requests, uploaded = 640, 3000
	upload := writeFile(t, t.TempDir(), "upload", streamtest.Noise(uploaded))
	eachScheme(t, func(t *testing.T, s server) {
		load := func(bodySize int, args ...string) {
			out, _ := tool(t, nil, "h2load", append([]string{"--h1", "--clients", "4", "--requests", fmt.Sprint(requests)}, args...)...)
			wantText(t, out, fmt.Sprint(requests, " succeeded, 0 failed, 0 errored"), fmt.Sprint(requests, " 2xx"), fmt.Sprintf("(%d) data", requests*bodySize))
		}
		load(len(helloWorld), "--max-concurrent-streams", "16", s.url+"/hello") // which is a pipeline
		load(uploaded, "--data", upload, s.url+"/echo")
	}, "-loops", "2")
}
