// Package assert holds the checks that the tests of all packages share.
package assert

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

// OK ends the test if err is not nil.
func OK(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// Must returns value, and panics if err is not nil.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Errorf("%s is %#v, want %#v", what, got, want)
	}
}

// MustEqual is like Equal, but ends the test.
func MustEqual[T comparable](t testing.TB, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// ErrorIs fails the test unless got matches want.
func ErrorIs(t testing.TB, got, want error) {
	if !errors.Is(got, want) {
		t.Helper()
		t.Errorf("got error %v, want %v", got, want)
	}
}

// Panics fails the test unless fn panics with a value that contains text.
func Panics(t testing.TB, text string, fn func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := fmt.Sprint(recover()); !strings.Contains(got, text) {
			t.Errorf("got panic %q, want %q", got, text)
		}
	}()
	fn()
}

// Eventually waits until holds returns true, and ends the test after 50 seconds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(50 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
