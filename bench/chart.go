package main

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"
)

// charts names the workloads in each file.
var charts = map[string][]string{
	"echo.svg":     {"echo-64", "echo-16k", "trip-alone", "memory-idle-15000"},
	"programs.svg": {"tls", "udp", "udp-runs", "kv-get-p01", "kv-get-p16", "proxy-64", "proxy-bulk"},
	"http.svg":     {"http-hello", "http-pipelined", "http-browser", "http-idle"},
	"loop.svg":     {"chain-9000", "chain-9000-timeouts", "timers-deadlines-1000k", "timers-expiry-1000k", "timers-delays-1000k", "posts-4"},
}

// In pixels.
const (
	panelWidth = 420
	labelWidth = 96
	barWidth   = 250
	rowHeight  = 20
	headHeight = 54
)

type bar struct {
	name, label string
	length      float64
}

// bars returns a bar for each contender, the best first, and what they show.
func (o outcome) bars() (bars []bar, caption string) {
	for _, s := range o.series {
		if o.kind == memoryUsed {
			bars = append(bars, bar{s.name, amount(s.median(bytesPerOp)), s.median(bytesPerOp)})
		} else {
			share := 1 / o.series[0].ratio(rate, s)
			bars = append(bars, bar{s.name, fmt.Sprintf("%.0f%%", 100*share), share})
		}
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(b.length, a.length) })
	if o.kind == memoryUsed {
		slices.Reverse(bars)
		return bars, "Resident bytes; shorter is better"
	}
	return bars, fmt.Sprintf("Rate; longer is better. 100%% is %s a second", amount(o.series[0].median(rate)))
}

// drawChart returns an SVG image with a panel for each outcome, two abreast.
func drawChart(outcomes []outcome) string {
	var body strings.Builder
	top := 0
	for row := range slices.Chunk(outcomes, 2) {
		height := 0
		for column, o := range row {
			fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", column*panelWidth, top, drawPanel(o))
			height = max(height, headHeight+len(o.series)*rowHeight)
		}
		top += height + 6
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12" fill="#24292f">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, 2*panelWidth, top+8, &body)
}

func drawPanel(o outcome) string {
	bars, caption := o.bars()
	panel := fmt.Sprintf("<text x=\"14\" y=\"26\" font-size=\"13\" font-weight=\"bold\">%s</text>\n<text x=\"14\" y=\"43\" fill=\"#57606a\">%s</text>\n",
		html.EscapeString(strings.ReplaceAll(o.title, "`", "")), caption)
	longest := max(bars[0].length, bars[len(bars)-1].length)
	for i, b := range bars {
		y, width, colour := headHeight+i*rowHeight, max(barWidth*b.length/longest, 1), "#afb8c1"
		if b.name == o.series[0].name {
			colour = "#0969da"
		}
		panel += fmt.Sprintf(`<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="15" fill="%s"/><text x="%.0f" y="%d">%s</text>`+"\n",
			labelWidth-6, y+12, b.name, labelWidth, y, width, colour, labelWidth+width+6, y+12, b.label)
	}
	return panel
}
