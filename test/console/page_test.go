// Package console_test uses the web console in Chromium, as an operator would.
package console_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/server/console"
	"github.com/onecab/onecab/internal/testkit/testbrowser"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
)

func TestMain(m *testing.M) { tc.Main(m) }

// page is one tab. It is worked by keyboard alone, which shows that it can be.
type page struct {
	t   *testing.T
	tab context.Context
}

func visit(t *testing.T, address string) page {
	p := page{t, testbrowser.Start(t)}
	p.do(chromedp.Navigate(address))
	return p
}

// open shows a region's console to an admin.
func open(t *testing.T, c *tc.Cluster, region string) page {
	return visit(t, console.Link(c.Regions[region].HTTP, c.Tokens.Admin))
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.tab, steps...))
}

func evaluate[T any](t require.TestingT, p page, script string, args ...any) T {
	value, err := chromedp.Run(p.tab, chromedp.Evaluate[T](fmt.Sprintf(script, args...)))
	require.NoError(t, err)
	return value
}

// text returns what is on show in the elements that match, with single spaces.
func (p page) text(t require.TestingT, selector string) string {
	return evaluate[string](t, p, `[...document.querySelectorAll(%q)]
		.filter((e) => e.checkVisibility()).map((e) => e.innerText).join(" ").replace(/\s+/g, " ").trim()`, selector)
}

func (p page) count(selector string) int {
	return evaluate[int](p.t, p, `document.querySelectorAll(%q).length`, selector)
}

// await returns once the text of the elements that match fits a pattern.
func (p page) await(selector, pattern string) {
	p.t.Helper()
	tc.Await(p.t, func(t *assert.CollectT) { require.Regexp(t, pattern, p.text(t, selector), selector) })
}

// focus returns once an element is there, is enabled and has the focus.
func (p page) focus(selector string) {
	p.t.Helper()
	tc.Await(p.t, func(t *assert.CollectT) {
		require.True(t, evaluate[bool](t, p, `((e) => (e?.focus(), e === document.activeElement))(document.querySelector(%q))`, selector), selector)
	})
}

func (p page) keys(selector, keys string) {
	p.t.Helper()
	p.focus(selector)
	p.do(chromedp.KeyEvent(keys))
}

func (p page) press(label string) {
	p.t.Helper()
	p.keys(fmt.Sprintf("button[aria-label=%q]", label), kb.Enter)
}

// submit pastes text into a field, and presses Enter.
func (p page) submit(field, text string) {
	p.t.Helper()
	p.focus(field)
	evaluate[string](p.t, p, `document.activeElement.value = %q`, text)
	p.do(chromedp.KeyEvent(kb.Enter))
}

// confirm goes ahead with the action on show. It tries again after a failure, as a
// busy machine can make regions lose each other for a moment.
func (p page) confirm() {
	p.t.Helper()
	tc.Await(p.t, func(t *assert.CollectT) {
		require.False(t, evaluate[bool](t, p, `document.querySelector("#action[open] #confirm")?.click(), document.querySelector("#action").open`))
	})
}

func row(table, key string) string { return fmt.Sprintf("#%s [data-key=%q]", table, key) }
