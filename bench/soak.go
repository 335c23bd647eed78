package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/cli"
	"github.com/onecab/onecab/internal/config/cluster"
)

const soakTime = 10 * time.Minute

var soakDrills = []string{"flapping-link", "handover", "split-brain"}

// soak runs drills back to back, and shows whether the nodes grow. It compares the
// end with the state after each drill has run once.
func (r *rig) soak() error {
	var warm map[string]float64
	drills, failed := 0, 0
	for began := time.Now(); time.Since(began) < soakTime && r.err == nil && r.ctx.Err() == nil; drills++ {
		if drills == len(soakDrills) {
			warm = r.resources()
		}
		name := soakDrills[drills%len(soakDrills)]
		args := []string{"drill", "run", name, "--yes", "--cluster", r.Dir.Path(cluster.FileName), "--out", r.Dir.Path(fmt.Sprint("drill-", drills))}
		status := cli.Run(r.ctx, args, strings.NewReader(""), io.Discard, io.Discard)
		failed += status
		fmt.Fprintf(os.Stderr, "%3.0f s: %s exited with %d; %v\n", time.Since(began).Seconds(), name, status, r.resources())
	}
	r.note(float64(drills), "Soak: drills run")
	r.note(float64(failed), "  drills that did not pass")
	end := r.resources()
	for _, metric := range resourceMetrics {
		r.note(end[metric]/warm[metric], "  %s at the end: × after the first drills", metric)
	}
	return r.err
}

var resourceMetrics = []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds"}

// resources sums some metrics over the nodes.
func (r *rig) resources() map[string]float64 {
	sums := map[string]float64{}
	for _, region := range r.Regions {
		res, err := http.Get(region.Metrics)
		if !r.ok(err) {
			break
		}
		lines := bufio.NewScanner(res.Body)
		for lines.Scan() {
			if name, text, _ := strings.Cut(lines.Text(), " "); slices.Contains(resourceMetrics, name) {
				value, _ := strconv.ParseFloat(text, 64) // Prometheus's format
				sums[name] += value
			}
		}
		r.ok(errors.Join(lines.Err(), res.Body.Close()))
	}
	return sums
}
