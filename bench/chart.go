package main

import "fmt"

// drawChart draws the designs' rates as bars, a group for each number of callers.
func drawChart(f *figures) []byte {
	const left, width, row, gap = 190, 440, 22, 34
	most := 1.0
	for _, callers := range callerCounts {
		most = max(most, f.median(rateName(ceiling, callers)))
	}
	height := len(callerCounts) * (len(designs)*row + gap)
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 %d" font-family="system-ui, sans-serif" font-size="13" fill="#1f2933">`+"\n", height+10)
	svg = append(svg, `<rect width="100%" height="100%" fill="#fff"/>`+"\n"...)
	y := 0
	for _, callers := range callerCounts {
		y += gap
		svg = fmt.Appendf(svg, `<text x="10" y="%d" font-weight="600">BookRide calls a second, %d at once</text>`+"\n", y-8, callers)
		for _, design := range designs {
			rate, colour := f.median(rateName(design, callers)), "#9aa5b1"
			if design == product {
				colour = "#0b6bcb"
			}
			bar := width * rate / most
			svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.0f" height="16" fill="%s"/><text x="%.0f" y="%d">%.0f</text>`+"\n",
				left-8, y+13, design, left, y, bar, colour, left+bar+6, y+13, rate)
			y += row
		}
	}
	return append(svg, "</svg>\n"...)
}
