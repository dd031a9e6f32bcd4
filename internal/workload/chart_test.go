package workload

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var chartFile = flag.String("chart", "", "write the chart of docs/performance.md to this file")

// TestChart draws the first minute of site-prod.
func TestChart(t *testing.T) {
	const seconds, tallest = 60, 400
	w := siteProd
	w.length = seconds * second
	var normal, urgent [seconds]int
	for _, a := range play(t, w, 1).arrivals {
		if i := int(a.at / time.Second); i < seconds && a.urgent {
			urgent[i]++
		} else if i < seconds {
			normal[i]++
		}
	}

	const left, bottom, barWidth = 50, 440, 12
	const blue, orange = "#4477aa", "#ee7733"
	var svg strings.Builder
	bar := func(x, top, width, height int, colour string) {
		fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", x, top, width, height, colour)
	}
	label := func(x, y int, anchor, text string) {
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="%s">%s</text>`+"\n", x, y, anchor, text)
	}
	svg.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 480" font-family="sans-serif" font-size="13">` + "\n")
	bar(0, 0, 800, 480, "white")
	label(left, 22, "start", "Requests a second at a model of Riot, under a limit of 500 in 10 s")
	for rate := 0; rate <= tallest; rate += 50 {
		bar(left, bottom-rate, seconds*barWidth, 1, "#ddd")
		label(left-8, bottom-rate+4, "end", fmt.Sprint(rate))
	}
	for i := range seconds {
		if total := normal[i] + urgent[i]; total == 0 || total > tallest {
			t.Errorf("second %d has %d requests, want 1 to %d", i, total, tallest)
		}
		bar(left+i*barWidth, bottom-normal[i], barWidth-2, normal[i], blue)
		if urgent[i] > 0 {
			bar(left+i*barWidth, bottom-normal[i]-urgent[i], barWidth-2, urgent[i], orange)
		}
	}
	for at := 0; at <= seconds; at += 10 {
		label(left+at*barWidth, bottom+20, "middle", fmt.Sprint(at, " s"))
	}
	for i, entry := range [][2]string{{blue, "crawl"}, {orange, "urgent calls"}} {
		bar(650, 52+20*i, 12, 12, entry[0])
		label(668, 63+20*i, "start", entry[1])
	}
	svg.WriteString("</svg>\n")

	if *chartFile != "" {
		if err := os.WriteFile(*chartFile, []byte(svg.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
