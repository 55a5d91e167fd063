package main

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"example.com/eddy/bench/site"
	"example.com/eddy/internal/testing/testcert"
)

// A workspace is a directory with the programs and files that the workloads need.
type workspace struct {
	ctx                context.Context
	dir                string
	serverCPU, loadCPU int
	built              map[string]string // a program's path, by its name
	missing            map[string]bool
}

const (
	redisConfig = "bind 127.0.0.1\nsave \"\"\nappendonly no\n"

	haproxyConfig = `global
	nbthread 1
	maxconn 1000
listen relay
	mode tcp
	option splice-auto
	timeout connect 30s
	timeout client 1h
	timeout server 1h
	bind "127.0.0.1:${PORT}"
	server upstream "127.0.0.1:${UPSTREAM}"
`
)

//go:embed nginx.conf
var nginxConfig string

func newWorkspace(ctx context.Context) (*workspace, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil || allowed.Count() < 2 {
		return nil, errors.Join(errors.New("the servers and the load need a core each"), err)
	}
	var cpus []int
	for cpu := 0; len(cpus) < 2; cpu++ {
		if allowed.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	cert := testcert.New()
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "eddy-bench")
	if err != nil {
		return nil, err
	}
	ws := &workspace{ctx, dir, cpus[0], cpus[1], make(map[string]string), make(map[string]bool)}
	noise := make([]byte, 10<<20)
	_, _ = rand.Read(noise)
	for name, content := range map[string][]byte{
		"cert.pem":     pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw}),
		"key.pem":      pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"redis.conf":   []byte(redisConfig),
		"haproxy.cfg":  []byte(haproxyConfig),
		site.SmallFile: noise[:4<<10],
		site.LargeFile: noise,
	} {
		if err := ws.write(name, content); err != nil {
			return nil, errors.Join(err, os.RemoveAll(dir))
		}
	}
	return ws, nil
}

func (ws *workspace) write(name string, content []byte) error {
	path := filepath.Join(ws.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600))
}

// debian names the Debian package of each peer that comes from one.
var debian = map[string]string{
	"libev": "libev-dev", "libevent": "libevent-dev", "libuv": "libuv1-dev",
	"redis-server": "redis-server", "haproxy": "haproxy", "nginx": "nginx-light",
}

var errNotInstalled = errors.New("is not installed")

// program returns the path of a program, which it builds if that has not been done.
func (ws *workspace) program(name string) (path string, err error) {
	if path = ws.built[name]; path != "" {
		return path, nil
	}
	path = filepath.Join(ws.dir, name)
	switch _, library, inC := strings.Cut(name, "_"); {
	case inC:
		link := "-l" + strings.TrimPrefix(library, "lib")
		if ws.command("gcc", "-shared", "-o", path, "-x", "c", os.DevNull, link) != nil {
			return "", fmt.Errorf("%w: apt-get install gcc %s", errNotInstalled, debian[library])
		}
		err = ws.command("gcc", "-O2", "-Wall", "-o", path, "c/"+name+".c", link)
	case debian[name] != "":
		if path, err = exec.LookPath(name); err != nil {
			return "", fmt.Errorf("%w: apt-get install %s", errNotInstalled, debian[name])
		}
	case name == "load" || name == "peers" || name == "webpeers" || name == "eddy":
		err = ws.command("go", "build", "-o", path, "./"+name)
	default:
		err = ws.command("go", "build", "-o", path, "example.com/eddy/examples/"+name)
	}
	if err == nil {
		ws.built[name] = path
	}
	return path, err
}

// available builds the contenders' programs, and leaves out those that are not installed.
func (ws *workspace) available(all []contender) (have []contender, err error) {
	for _, c := range all {
		switch _, err := ws.program(strings.Fields(c.command)[0]); {
		case errors.Is(err, errNotInstalled):
			log.Printf("skipping %s, which %v", c.name, err)
			ws.missing[c.name] = true
		case err != nil:
			return nil, err
		default:
			have = append(have, c)
		}
	}
	return have, nil
}

func (ws *workspace) command(name string, args ...string) error {
	if out, err := exec.CommandContext(ws.ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}

// describe says when, on what and against which versions the run was made.
func (ws *workspace) describe() string {
	output := func(name string, args ...string) string {
		out, _ := exec.CommandContext(ws.ctx, name, args...).Output()
		return strings.TrimSpace(string(out))
	}
	info, _ := os.ReadFile("/proc/cpuinfo")
	cpu := runtime.GOARCH
	if found := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); found != nil {
		cpu = string(found[1])
	}
	kernel := regexp.MustCompile(`^[\d.]+`).FindString(output("uname", "-r"))
	congestion, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_congestion_control")
	peers := output("dpkg-query", "-W", "-f", "${Package} ${source:Upstream-Version}, ", "libev-dev", "libevent-dev", "libuv1-dev", "redis-server", "haproxy", "nginx-light") + " " +
		output("go", "list", "-m", "github.com/panjf2000/gnet/v2", "github.com/lesismal/nbio", "github.com/cloudwego/netpoll",
			"github.com/valyala/fasthttp", "github.com/fasthttp/router", "github.com/lxzan/gws", "github.com/gorilla/websocket")
	peers = strings.NewReplacer("\n", ", ", "github.com/gorilla/", "gorilla/").Replace(peers)
	peers = regexp.MustCompile(`1?-dev|-light|github.com/\w+/|/v2`).ReplaceAllString(peers, "")
	return fmt.Sprintf("Measured on %s with %d cores (%s), Linux %s (congestion control: %s) and %s.\nPeers: %s.",
		time.Now().Format(time.DateOnly), runtime.NumCPU(), cpu, kernel, strings.TrimSpace(string(congestion)), runtime.Version(), peers)
}
