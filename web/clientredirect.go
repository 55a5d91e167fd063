package web

import (
	"fmt"
	"net/http"
	"net/url"

	"example.com/eddy"
)

const maxRedirects = 10

var (
	credentialFields = []string{"Authorization", "Proxy-Authorization", "Cookie", "Host"}
	contentFields    = []string{ // RFC 9110, 15.4
		"Content-Encoding", "Content-Language", "Content-Location", "Content-Type", "Content-Digest", "Digest",
		"Last-Modified", "Expect", "Trailer",
	}

	errLocation = fmt.Errorf("%w: the Location of a redirect is not a URL", ErrMalformed)
)

// followRedirect reports false if the head that has just arrived is that of the response.
func (x *call) followRedirect() bool {
	var becomesGet bool
	switch x.head.Status {
	case http.StatusMovedPermanently, http.StatusFound:
		becomesGet = x.method == http.MethodPost
	case http.StatusSeeOther:
		becomesGet = x.method != http.MethodHead
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	default:
		return false
	}
	location := x.response().Header().Get("Location")
	if x.verbatim || location == "" || x.spent && !becomesGet {
		return false
	}
	to, err := x.parsedURL().Parse(location)
	if err != nil {
		x.fail(errLocation)
		return true
	}
	if to.Scheme != "http" && to.Scheme != "https" {
		return false
	}
	next := to.String()
	follows := x.mayFollow(to)
	switch {
	case x.stage == callEnded:
	case !follows:
		return false
	case x.redirects == maxRedirects:
		x.fail(ErrTooManyRedirects)
	default:
		x.redirect(next, becomesGet)
	}
	return true
}

func (x *call) mayFollow(to *url.URL) bool {
	if x.onRedirect == nil {
		return true
	}
	eddy.MeterAs(x.set.loop, x.onRedirect)
	return x.onRedirect(x.response(), to)
}

func (x *call) redirect(to string, becomesGet bool) {
	x.skipArrived()
	x.leaveConn()
	x.redirects++
	x.startOver(callNeedsConn)
	from, userAuth := x.origin.key(), x.userAuth
	if err := x.setURL(to); err != nil {
		x.fail(err)
		return
	}
	if x.origin.key() != from {
		x.fields = appendLinesExcept(x.fields[:0], x.fields, credentialFields...)
		x.hasAuth, x.hasHost, x.cookie = false, false, ""
	} else if x.userAuth == "" {
		x.userAuth = userAuth
	}
	if becomesGet {
		x.fields = appendLinesExcept(x.fields[:0], x.fields, contentFields...)
		x.method, x.requestBody = http.MethodGet, requestBody{}
		x.payload.Reset()
	}
}

// skipArrived discards what is here of a redirect's body. A new connection costs less than waiting for the rest might.
func (x *call) skipArrived() {
	for !x.body.Done() {
		if _, moved, err := x.nextPiece(); !moved || err != nil {
			return
		}
	}
}
