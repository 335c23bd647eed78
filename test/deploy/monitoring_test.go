//go:build deploy

package deploy_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/lab/sandbox"
	"github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

const prometheus = repository + "deploy/prometheus/"

type rule struct {
	Alert, Record, Expr string
	Annotations         map[string]string
}

func rules(t *testing.T) (all []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	decode(t, read(t, prometheus, "rules.yaml"), &file)
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	require.NotEmpty(t, all)
	return all
}

// shownQueries returns those of the dashboard and of the docs.
func shownQueries(t *testing.T) []string {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	decode(t, read(t, repository, "deploy/grafana/onecab.json"), &dashboard)
	require.NotEmpty(t, dashboard.Panels)
	queries := captures("(?s)```promql\n(.*?)```", read(t, repository, "docs/observability.md"))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	return queries
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	run(t, "promtool", "check", "config", prometheus+"compose.yaml")
	run(t, "promtool", "test", "rules", prometheus+"rules_test.yaml")
	fired := captures(`alertname="(\w+)"`, read(t, prometheus, "rules_test.yaml"))
	for _, r := range rules(t) {
		if r.Alert != "" {
			assert.Contains(t, fired, r.Alert, "no unit test fires it")
			assertSection(t, r.Annotations["runbook_url"])
		}
	}
}

// assertSection checks that a link leads to a heading in docs/.
func assertSection(t *testing.T, link string) {
	page, anchor, _ := strings.Cut(strings.TrimPrefix(link, "https://github.com/onecab/onecab/blob/main/"), "#")
	var anchors []string
	for _, heading := range captures(`(?m)^#+ (.*)`, strings.ToLower(read(t, repository, page))) {
		anchors = append(anchors, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading, ""), " ", "-"))
	}
	assert.Contains(t, anchors, anchor, link)
}

func TestShownQueriesParse(t *testing.T) {
	t.Parallel()
	text := "groups:\n- name: shown\n  rules:\n"
	for i, query := range shownQueries(t) {
		text += fmt.Sprintf("  - {record: query_%d, expr: %q}\n", i, query)
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	write(t, file, text)
	run(t, "promtool", "check", "rules", file)
}

func TestFailuresAreThoseThatStatusCounts(t *testing.T) {
	for _, page := range []string{"deploy/prometheus/rules.yaml", "docs/observability.md"} {
		assert.Contains(t, read(t, repository, page), `outcome=~"`+strings.Join(telemetry.Failures, "|")+`"`, page)
	}
}

func TestEveryMetricThatIsNamedExists(t *testing.T) {
	t.Parallel()
	scrape := scrapeBusyNode(t)
	served := captures(`(?m)^(\w+)`, scrape)
	queries, recorded := shownQueries(t), []string{}
	for _, r := range rules(t) {
		queries, recorded = append(queries, r.Expr), append(recorded, r.Record)
	}
	for _, query := range queries {
		labels := []string{"job", "region", "instance"} // from Prometheus
		for _, name := range captures(`([\w:]*(?:onecab|process|\bgo)_[\w:]+)`, query) {
			assert.Contains(t, slices.Concat(served, recorded), name)
			if strings.Contains(name, ":") { // a recorded name begins with its labels
				labels = append(labels, strings.Split(strings.Split(name, ":")[0], "_")...)
			}
			labels = append(labels, captures(`(\w+)="`, strings.Join(captures(`(?m)^`+name+`\{(.*)\}`, scrape), ","))...)
		}
		grouped := captures(`(\w+)`, strings.Join(captures(`\b(?:by|on) \((.*?)\)`, query), ","))
		assert.Subset(t, labels, append(grouped, captures(`(\w+)[=!]~?"`, query)...), query)
	}
	assert.ElementsMatch(t, captures(`(?m)^# TYPE (onecab_\w+)`, scrape),
		captures("(?m)^\\| `(onecab_\\w+)`", read(t, repository, "docs/observability.md")), "the docs must list the metrics")
}

// scrapeBusyNode returns the metrics of a node that has held a card, given up on a
// barrier and matched a ride, as some series begin only then.
func scrapeBusyNode(t *testing.T) (scrape string) {
	c := testcluster.Start(t, testcluster.Options{Regions: 2})
	pool := c.SQL(testcluster.Europe)
	stall, err := pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { assert.NoError(t, stall.Rollback(t.Context())) }()
	_, err = stall.Exec(t.Context(), "LOCK cursors IN EXCLUSIVE MODE") // the peer answers, and applies nothing
	require.NoError(t, err)

	india, ride := c.In(testcluster.India), testcluster.Request("bom", "rider-1", "key-1")
	ride.Card = &onecabv1.Card{PaymentMethod: sandbox.CardVisa, HoldAmount: &onecabv1.Money{CurrencyCode: "INR", AmountMinor: 35000}}
	india.Driver("bom", "driver-1", 100).Take(india.Send(ride).GetId())
	testcluster.Await(t, func(t *assert.CollectT) {
		scrape = get(t, c.Node(testcluster.India).Listen.Metrics+"/metrics")
		assert.Subset(t, captures(`(?m)^(\w+)`, scrape), []string{"onecab_payment_steps_total", "onecab_barrier_timeouts_total", "onecab_match_seconds_count"})
	})
	return scrape
}
