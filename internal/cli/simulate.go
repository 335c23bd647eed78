package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/core/money"
	"github.com/onecab/onecab/internal/lab/replay"
	"github.com/onecab/onecab/internal/lab/tripfile"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// simulation is the result of onecab simulate.
type simulation struct {
	Rows    int               `json:"rows"`
	Skipped int               `json:"skipped"`
	Skips   []tripfile.Skip   `json:"skips"`
	Columns map[string]string `json:"columns"`
	replay.Tally
	Seconds float64 `json:"seconds"`
}

func (a *app) simulate() *cobra.Command {
	var (
		options tripfile.Options
		speed   float64
		unit    = "USD"
	)
	cmd := a.client("simulate FILE.csv", "Book a file of real trips, with simulated drivers", func(ctx context.Context, c *cluster.Cluster, args []string) error {
		if speed != 0 && !(speed >= 0.001) { // NaN too
			return errors.New("--speed must be 0, or at least 0.001")
		}
		file, err := readTrips(ctx, args[0], options)
		if err != nil {
			return err
		}
		defer file.Close()
		plan, err := replay.NewPlan(ctx, c, file, unit)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(plan.Cities, func(city *onecabv1.City) bool { return !city.GetTest() }); i >= 0 {
			if err := a.confirm(ctx, "%s is not a test city, and bookings are never deleted. Book %d rides?", plan.Cities[i].GetId(), plan.Count); err != nil {
				return err
			}
		}

		began, run := time.Now(), replay.New(c, speed)
		bar := a.progressBar(plan.Count, "rides")
		if err := errors.Join(run.Replay(ctx, plan.Rides(), func() { _ = bar.Add(1) }), bar.Exit()); err != nil {
			return err
		}
		result := simulation{
			Rows: file.Rows, Skipped: file.Skipped(), Skips: append([]tripfile.Skip{}, file.Skips...), Columns: file.Columns,
			Seconds: time.Since(began).Round(time.Millisecond).Seconds(),
		}
		if result.Tally, err = run.Tally(context.WithoutCancel(ctx)); err != nil {
			return err
		}
		if err := a.print(result, result.print); err != nil || result.Duplicates == 0 {
			return errors.Join(err, context.Cause(ctx))
		}
		return fmt.Errorf("%d riders have more than one booking", result.Duplicates)
	})
	flags := cmd.Flags()
	flags.Float64Var(&speed, "speed", 0, "replay the file at `N` times real time; 0 is as fast as it goes")
	flags.StringToStringVar(&options.Columns, "column", nil, "name a column, as `ROLE=HEADER`, such as pickup-latitude=y1")
	flags.StringVar(&options.DateOrder, "date-order", "", "the `ORDER` of dates that could be read both ways: dmy, mdy or ymd")
	parsedFlag(cmd, &unit, money.ParseCode, "currency", "the fares' currency `CODE` (default: USD)")
	return cmd
}

func readTrips(ctx context.Context, path string, options tripfile.Options) (*tripfile.File, error) {
	text, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = text.Close() }()
	defer context.AfterFunc(ctx, func() { _ = text.Close() })() // a long file takes a while
	file, err := tripfile.Read(text, options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, cmp.Or(context.Cause(ctx), err))
	}
	return file, nil
}

// progressBar redraws often on a terminal, and seldom in a log.
func (a *app) progressBar(total int, unit string) *progressbar.ProgressBar {
	redraw := 5 * time.Second
	if file, ok := a.errOut.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		redraw = 100 * time.Millisecond
	}
	return progressbar.NewOptions(max(total, 1),
		progressbar.OptionSetWriter(a.errOut), progressbar.OptionSetVisibility(total > 0), progressbar.OptionThrottle(redraw),
		progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString(unit), progressbar.OptionSetWidth(30),
		progressbar.OptionOnCompletion(sync.OnceFunc(func() { a.notef("") })))
}

func (s simulation) print(p page) {
	p.line("Rows\t%d\t", s.Rows)
	p.line("Skipped\t%d\t", s.Skipped)
	for _, skip := range s.Skips {
		lines := make([]string, len(skip.FirstLines))
		for i, line := range skip.FirstLines {
			lines[i] = strconv.Itoa(line)
		}
		p.line("\t%d\t%s; first on lines %s", skip.Count, skip.Cause, list(lines))
	}
	p.line("Booked\t%d\t", s.Booked)
	p.line("Completed\t%d\tin %.1f s", s.Completed, s.Seconds)
	for _, how := range slices.Sorted(maps.Keys(s.Unfinished)) {
		p.line("Not completed\t%d\t%s", s.Unfinished[how], how)
	}
	for _, reason := range slices.Sorted(maps.Keys(s.Errors)) {
		p.line("Calls refused\t%d\t%s", s.Errors[reason], reason)
	}
	p.line("Duplicates\t%d\tcounted from the stored bookings", s.Duplicates)
	if s.Rows > 0 && s.Skipped == s.Rows {
		p.line("\nNo row could be booked. To add a city, see onecab dev --topology.")
	}
}
