package main

import (
	"fmt"
	"strings"
	"testing"

	"example.com/eddy/internal/testing/assert"
)

func TestChatBetweenTwoTabs(t *testing.T) {
	needSlowTools(t, "Chromium")
	t.Parallel()
	s := start(t, "http", "-loops", "2", "-deflate")
	withChromium(t, func(browser tab) {
		const status = `document.querySelector("#status")?.textContent`
		tabs := []tab{browser.newTab(s.url), browser.newTab(s.url)}
		for _, page := range tabs {
			page.await(status + ` === "connected"`)
		}
		lines := []string{
			"Hello from the first tab",
			"こんにちは 🌀",
			`<img src=x onerror="document.title = 'ran'">`,
			`</li><script>document.title = 'ran'</script> &amp;`,
			strings.Repeat("Long enough to be compressed. ", 40),
		}
		for i, line := range lines {
			tabs[i%2].enter(line)
			for j, page := range tabs {
				item := fmt.Sprintf(`document.querySelector("#messages").children[%d]`, i)
				page.await(item + " !== undefined")
				assert.Equal(t, "the message", page.eval(item+".textContent"), line)
				assert.Equal(t, "whether it shows as the tab's own", page.eval(item+".className") == "own", j == i%2)
			}
		}
		for _, page := range tabs {
			assert.Equal(t, "the elements in the list", page.eval(`document.querySelectorAll("#messages *").length`), fmt.Sprint(len(lines)))
			assert.Equal(t, "the title", page.eval("document.title"), "Eddy chat")
			page.await(`document.querySelector("#event").textContent >= 2`)
		}
		assert.OK(t, s.Kill())
		tabs[0].await(status + ` === "reconnecting" && document.querySelector("button").disabled`)
	})
}
