// Command bench measures onecab beside conventional designs, and against itself
// under other conditions. It is no part of the shipped binary; run it with make bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/onecab/onecab/internal/cli"
	"github.com/onecab/onecab/internal/server/node"
)

// section measures some figures once, on a cluster of its own.
type section struct {
	name    string
	regions int
	measure func(*rig) error
}

var sections = []section{
	{"designs", 1, (*rig).designs},
	{"nodes", 1, (*rig).nodes},
	{"http", 1, (*rig).overHTTP},
	{"trips", 1, (*rig).trips},
	{"light", 1, (*rig).light},
	{"offers", 1, (*rig).offers},
	{"memory", 1, (*rig).memory},
	{"overload", 1, (*rig).overload},
	{"million", 1, (*rig).million},
	{"peers", 3, (*rig).peers},
	{"catchup", 2, (*rig).catchUp},
	{"soak", 3, (*rig).soak},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch args := slices.Concat(os.Args[1:], []string{""}); args[0] { // it runs itself as each server
	case "serve":
		os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	case "baseline":
		err = serveBaseline(ctx, args[1], args[2], args[3], args[4])
	default:
		err = compare(ctx)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func compare(ctx context.Context) error {
	var (
		rounds   = flag.Int("rounds", 3, "how many times to measure each figure")
		duration = flag.Duration("duration", 4*time.Second, "how long each measurement takes")
		only     = flag.String("only", "designs,nodes,http,trips,light,offers,memory,overload,million,peers,catchup", "the sections to run; there is also soak")
		chart    = flag.String("chart", "", "an SVG file to draw the designs in")
	)
	flag.Parse()
	node.TuneGC()
	var results figures
	for _, s := range sections {
		if !slices.Contains(strings.Split(*only, ","), s.name) {
			continue
		}
		for round := range *rounds {
			fmt.Fprintf(os.Stderr, "%s, round %d of %d\n", s.name, round+1, *rounds)
			r, err := newRig(ctx, s.regions, *duration, round, &results)
			if err != nil {
				return err
			}
			if err := errors.Join(s.measure(r), r.close(), ctx.Err()); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "FIGURE\tMEDIAN\tLOWEST\tHIGHEST")
	for _, name := range results.names {
		values := results.values[name]
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", name, short(results.median(name)), short(slices.Min(values)), short(slices.Max(values)))
	}
	if err := table.Flush(); err != nil || *chart == "" {
		return err
	}
	return os.WriteFile(*chart, drawChart(&results), 0o644)
}

func short(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// figures are measurements by name, in the order in which they were first taken.
// A ratio is taken within a round, where both sides saw the same machine.
type figures struct {
	names  []string
	values map[string][]float64
}

func (f *figures) note(value float64, format string, args ...any) {
	name := fmt.Sprintf(format, args...)
	if f.values == nil {
		f.values = map[string][]float64{}
	}
	if f.values[name] == nil {
		f.names = append(f.names, name)
	}
	f.values[name] = append(f.values[name], value)
}

func (f *figures) median(name string) float64 {
	sorted := slices.Sorted(slices.Values(f.values[name]))
	if len(sorted) == 0 {
		return 0
	}
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
