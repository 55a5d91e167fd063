package clienttest_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
	"example.com/eddy/internal/testing/proctest"
	"example.com/eddy/internal/testing/streamtest"
	"example.com/eddy/web"
)

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
	access_log off;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	scgi_temp_path temp;
	uwsgi_temp_path temp;
	server {
		listen %s;
		listen %s ssl;
		ssl_certificate %s;
		ssl_certificate_key %s;
		root .;
		gzip on;
		keepalive_requests 3;
		dav_methods PUT;
		client_max_body_size 1m;
		location = /moved { return 302 /count; }
		location = /count { return 200 $connection_requests; }
	}
}`

func freeAddress() string {
	ln := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer ln.Close()
	return ln.Addr().String()
}

func startNginx(t *testing.T) (plain, secure string) {
	dir := t.TempDir()
	cmd := proctest.Tool(t, "nginx", "-p", dir, "-c", "nginx.conf", "-e", "error.log")
	plain, secure = freeAddress(), freeAddress()
	certFile, keyFile := cert.Files(t)
	assert.OK(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), fmt.Appendf(nil, nginxConfig, plain, secure, certFile, keyFile), 0o600))
	assert.OK(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()         // reports the kill
	})
	assert.Eventually(t, "nginx to listen", func() bool {
		_, err := os.Stat(filepath.Join(dir, "nginx.pid"))
		return err == nil
	})
	return "http://" + plain, "https://" + secure
}

func TestAgainstNginx(t *testing.T) {
	plain, secure := startNginx(t)
	page := strings.Repeat(fmt.Sprintf("%x", streamtest.Noise(1000)), 300)
	eachScheme(t, func(t *testing.T, isSecure bool) {
		r, site := newRig(t, web.ClientConfig{}), map[bool]string{false: plain, true: secure}[isSecure]
		for _, count := range "1231" { // it closes each connection after three
			r.get(site+"/count").want(200, string(count))
		}
		assert.Equal(t, "the URL", r.get(site+"/moved").await().url, site+"/count")

		file := fmt.Sprint(site, "/", isSecure, ".html")
		r.do(web.ClientRequest{Method: "PUT", URL: file, Header: fields("Expect", "100-continue"), Body: []byte("first")}).want(201, "")
		upload := r.start(web.ClientRequest{Method: "PUT", URL: file, Body: []byte(page)}, -1)
		assert.OK(t, upload.End())
		upload.want(204, "")

		assert.Equal(t, "the length of a decoded body", r.get(file).want(200, page).length, -1)
		head := r.do(web.ClientRequest{Method: "HEAD", URL: file}).want(200, "")
		assert.Equal(t, "the length", head.length, int64(len(page)))
		r.do(web.ClientRequest{URL: file, Header: fields("If-None-Match", head.header.Get("ETag"))}).want(304, "")
		r.do(web.ClientRequest{URL: file, Header: fields("Range", "bytes=5-9")}).want(206, page[5:10])

		tooLarge := r.do(web.ClientRequest{Method: "PUT", URL: file, Body: make([]byte, 10<<20)}).await()
		assert.OK(t, tooLarge.err)
		assert.Equal(t, "the status", tooLarge.status, 413)

		r.get(r.gatewayTo(site, web.ProxyConfig{}, web.Config{}).front+file[len(site):]).want(200, page)
	})
}
