package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	docs        = "../docs"
	page        = "performance.md"
	beginMarker = "<!-- bench: begin -->\n"
	endMarker   = "<!-- bench: end -->\n"
)

// publish writes the charts to dir, and the page with new tables between its markers.
func publish(dir, setup string, outcomes []outcome) error {
	old, err := os.ReadFile(filepath.Join(docs, page))
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMarker)
	_, after, ok := strings.Cut(rest, endMarker)
	if !ok {
		return fmt.Errorf("%s has lost its markers", page)
	}
	text := before + beginMarker + setup + "\n\n" + tables(outcomes) + endMarker + after
	err = errors.Join(os.WriteFile(filepath.Join(dir, page), []byte(text), 0o644), os.MkdirAll(filepath.Join(dir, "charts"), 0o755))
	for file, names := range charts {
		shown := slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !slices.Contains(names, o.name) })
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "charts", file), []byte(drawChart(shown)), 0o644))
	}
	return err
}

func tables(outcomes []outcome) string {
	return speedTable(outcomes) + "\n" + latencyTable(outcomes) + "\n" + costTable(outcomes, memoryUsed) + "\n" + costTable(outcomes, allocating)
}

func speedTable(outcomes []outcome) string {
	table := "| Workload | Eddy | Eddy's rate ÷ the peer's (and its CPU ÷ the peer's) | Control |\n|---|---|---|---|\n"
	for _, o := range outcomes {
		if !o.isTimed() || o.kind == latency {
			continue
		}
		var versus []string
		for _, peer := range o.series[1:] {
			ratio := o.series[0].ratio(rate, peer)
			cell := fmt.Sprintf("%s %.2f", peer.name, ratio)
			if math.Round(ratio*100) < 100 {
				cell = "**" + cell + "**"
			}
			if o.showsCPU() {
				cell += fmt.Sprintf(" (%.2f)", o.series[0].ratio(cpuPerOp, peer))
			}
			versus = append(versus, cell)
		}
		control := ""
		if o.control != nil {
			control = fmt.Sprintf("%.2f", o.control.ratio(rate, o.series[1]))
		}
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", o.title, o.summary(o.series[0]), strings.Join(versus, ", "), control)
	}
	return table
}

func latencyTable(outcomes []outcome) string {
	table := "| At 70% of each one's top rate | Eddy | Peers |\n|---|---|---|\n"
	for _, o := range outcomes {
		if o.kind != latency {
			continue
		}
		var peers []string
		for _, peer := range o.series[1:] {
			peers = append(peers, peer.name+" "+o.summary(peer))
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", o.title, o.summary(o.series[0]), strings.Join(peers, "; "))
	}
	return table
}

func costTable(outcomes []outcome, k kind) string {
	of := costs[k].of
	table := "| " + costs[k].name + " for each | Eddy | Peers |\n|---|---|---|\n"
	for _, o := range outcomes {
		if o.kind != k {
			continue
		}
		var peers []string
		for _, peer := range o.series[1:] {
			cell := peer.name + " " + amount(peer.median(of))
			if peer.median(of) < o.series[0].median(of) {
				cell = "**" + cell + "**"
			}
			peers = append(peers, cell)
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", o.title, amount(o.series[0].median(of)), strings.Join(peers, ", "))
	}
	return table
}

// showsCPU reports whether the subject's processor time is that of the timed work alone.
func (o outcome) showsCPU() bool {
	return o.load != "" && (o.kind == speed || o.kind == clientSpeed || o.kind == fanOut)
}

func (o outcome) summary(s series) string {
	switch {
	case !o.isTimed():
		return amount(s.median(costs[o.kind].of)) + " " + costs[o.kind].unit
	case o.load == "":
		return duration(1/s.median(rate)) + " each"
	case o.kind == computing || o.kind == latency:
		return fmt.Sprintf("%s/s, median %s, p99 %s", amount(s.median(rate)), duration(s.median(p50)), duration(s.median(p99)))
	}
	text := fmt.Sprintf("%s/s, %s CPU", amount(s.median(rate)), duration(s.median(cpuPerOp)))
	if o.kind == fanOut {
		text += ", the last after " + duration(s.median(p50))
	}
	return text
}

// details is the outcome for the terminal.
func (o outcome) details() (text string) {
	for i, s := range o.series {
		text += fmt.Sprintf("    %-13s %-26s", s.name, o.summary(s))
		if i > 0 && o.isTimed() {
			text += fmt.Sprintf("  Eddy: %.3f of its rate", o.series[0].ratio(rate, s))
		}
		if i > 0 && o.showsCPU() {
			text += fmt.Sprintf(", %.3f of its CPU", o.series[0].ratio(cpuPerOp, s))
		}
		text = strings.TrimRight(text, " ") + "\n"
	}
	if o.control != nil {
		text += fmt.Sprintf("    %-13s %.3f\n", "control", o.control.ratio(rate, o.series[1]))
	}
	return text
}

// amount rounds to three figures.
func amount(n float64) string {
	if n < 100 {
		return strconv.FormatFloat(n, 'g', 3, 64)
	}
	unit := math.Pow10(int(math.Log10(n)) - 2)
	return grouped(int(math.Round(n/unit) * unit))
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func duration(seconds float64) string {
	switch nanos := seconds * float64(time.Second); {
	case nanos < 1e3:
		return amount(nanos) + " ns"
	case nanos < 1e6:
		return amount(nanos/1e3) + " µs"
	default:
		return amount(nanos/1e6) + " ms"
	}
}
