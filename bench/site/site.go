// Package site is what the HTTP servers of the benchmark serve, and what their load expects of them.
package site

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime"
	"strconv"
)

const (
	// Greeting is the body of a reply to GET /hello.
	Greeting = "Hello, World!"

	// SmallFile has 4 KiB. Its path is the same in the working directory and in a URL.
	SmallFile = "files/small.bin"

	// LargeFile is like SmallFile, with 10 MiB.
	LargeFile = "files/large.bin"

	// AllocationsPath is where a server that is written in Go replies with [Allocations].
	AllocationsPath = "/allocations"
)

// Paths returns those of 200 routes, all for GET. Each has a wildcard named id, and the reply is what that matched.
func Paths() (paths []string) {
	for _, area := range []string{"account", "admin", "api/v1", "api/v2", "shop"} {
		for _, noun := range []string{"carts", "comments", "customers", "invoices", "orders", "payments", "posts", "products", "reviews", "users"} {
			for _, part := range []string{"", "/history", "/items", "/owner"} {
				paths = append(paths, fmt.Sprintf("/%s/%s/{id}%s", area, noun, part))
			}
		}
	}
	return paths
}

// Allocations returns how many objects the process has allocated, in decimal.
func Allocations() string {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return strconv.FormatUint(stats.Mallocs, 10)
}

// Handler returns the site for package net/http.
func Handler() http.Handler {
	text := func(w http.ResponseWriter, body string) {
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, body)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /hello", func(w http.ResponseWriter, _ *http.Request) { text(w, Greeting) })
	mux.HandleFunc("GET "+AllocationsPath, func(w http.ResponseWriter, _ *http.Request) { text(w, Allocations()) })
	for _, path := range Paths() {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) { text(w, r.PathValue("id")) })
	}
	return mux
}

// CheckGreeting ends the program unless a client has got the right reply to GET /hello.
func CheckGreeting(status int, body []byte) {
	if status != http.StatusOK || string(body) != Greeting {
		log.Fatalf("the reply is %d %q", status, body)
	}
}
