package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/base/telemetry"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/lab/demo"
	"github.com/onecab/onecab/internal/lab/devcluster"
	"github.com/onecab/onecab/internal/server/console"
	"github.com/onecab/onecab/internal/server/node"
)

func (a *app) serve() *cobra.Command {
	var load func() (config.Node, error)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node of a region",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := load()
			if err != nil {
				return err
			}
			slog.SetDefault(telemetry.NewLogger(a.errOut, settings.Region))
			if telemetry.Tracing() {
				flush, err := telemetry.ExportTraces(cmd.Context(), settings.Region)
				if err != nil {
					return err
				}
				defer func() {
					ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
					defer cancel()
					_ = flush(ctx) // the exporter logs its own failures
				}()
			}
			node.TuneGC()
			return node.Run(cmd.Context(), settings, func() { slog.Info("ready", "grpc", settings.Listen.GRPC, "http", settings.Listen.HTTP) })
		},
	}
	load = withSettings(cmd)
	return cmd
}

func (a *app) dev() *cobra.Command {
	options := devcluster.Options{Say: a.errOut}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run three regions on loopback until interrupted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, homeErr := cluster.Home()
			if options.Dir == "" {
				if options.Dir = filepath.Join(home, "dev"); homeErr != nil {
					return fmt.Errorf("give a directory with --dir: %w", homeErr)
				}
			}
			c, err := devcluster.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			file := c.Dir.Path(cluster.FileName)
			if link := filepath.Join(home, cluster.FileName); link != file {
				if homeErr != nil || os.MkdirAll(home, 0o700) != nil || renameio.Symlink(file, link) != nil {
					a.notef("Other commands will need --cluster %s", file)
				}
			}
			err = a.print(object{"cluster": file, "regions": c.Regions, "console": consoleLink(c)}, func(p page) {
				p.line("\nREGION\tGRPC\tHTTP\tMETRICS")
				for _, name := range c.Names {
					r := c.Regions[name]
					p.line("%s\t%s\t%s\t%s", name, r.GRPC, r.HTTP, r.Metrics)
				}
				p.line("\nThe sandbox payment provider is at %s.", c.Payments)
				p.line("The console, signed in as an admin:\n\n  %s\n", consoleLink(c))
				p.line("Ready. Tokens are in %s, beside the data and the logs.", file)
				p.line("In another terminal, try onecab status. Ctrl-C stops everything.")
			})
			if err == nil {
				<-cmd.Context().Done()
			}
			return errors.Join(err, c.Stop())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Dir, "dir", "", "the `DIR` for data and logs; the same one brings the same data back (default: in the user's cache)")
	flags.IntVar(&options.BasePort, "base-port", 7100, "the first port; 0 picks free ones")
	flags.IntVar(&options.Regions, "regions", 0, "run only the first `N` regions")
	flags.StringVar(&options.Topology, "topology", "", "a topology `FILE` with other regions or cities; its addresses are ignored")
	return cmd
}

func consoleLink(c *devcluster.Cluster) string {
	return console.Link(c.Regions[c.Names[0]].HTTP, c.Tokens.Admin)
}

func (a *app) demo() *cobra.Command {
	var keep bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show a partition and its heal on a throwaway cluster",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "onecab-demo-")
			if err != nil {
				return err
			}
			defer func() { _ = os.RemoveAll(dir) }()
			c, err := devcluster.Start(cmd.Context(), devcluster.Options{Dir: dir, Say: a.errOut})
			if err != nil {
				return err
			}
			narration := page{a.out}
			if a.output == "json" {
				narration = page{a.errOut}
			}
			narration.line("\nWatch it in the console:\n\n  %s", consoleLink(c))
			if err = demo.Run(cmd.Context(), c.Cluster, narration); err == nil && keep {
				narration.line("\nRides go on until Ctrl-C. Cut a link or move a city in the console:\n\n  %s", consoleLink(c))
				narration.line("\nOther commands reach this cluster with --cluster %s", c.Dir.Path(cluster.FileName))
				err = demo.KeepBusy(cmd.Context(), c.Cluster)
			}
			if err := errors.Join(err, c.Stop()); err != nil {
				return err
			}
			return a.print(object{"passed": true}, func(p page) {
				p.line("\nThe cluster is gone. To keep one running: onecab demo --keep, or onecab dev")
			})
		},
	}
	cmd.Flags().BoolVar(&keep, "keep", false, "keep the cluster and its traffic running until interrupted")
	return cmd
}
