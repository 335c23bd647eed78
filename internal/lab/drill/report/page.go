package report

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/onecab/onecab/internal/lab/drill/history"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string

	page = template.Must(template.New("page").Funcs(template.FuncMap{
		"style":   func() template.CSS { return template.CSS(style) },
		"add":     func(a, b float64) float64 { return a + b },
		"words":   func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", " ")) },
		"deref":   func(p *float64) float64 { return *p },
		"extent":  extent,
		"percent": percent,
		"seconds": history.Seconds,
	}).Parse(markup))
)

// HTML writes the page.
func (r *Report) HTML(w io.Writer) error {
	return page.Execute(w, struct {
		*Report
		Charts charts
	}{r, draw(r.history)})
}
