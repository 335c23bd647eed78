package cli

import (
	"cmp"
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/cli/setup"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/region/store"
	"github.com/onecab/onecab/internal/server/node"
)

func (a *app) initialize() *cobra.Command {
	var regions, added []string
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write the topology, settings, keys and certificates of a deployment",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			write, advice := setup.Init, "Give each region's node.yaml its PostgreSQL and Redis. No node needs ca.key or signing.key."
			if len(added) > 0 {
				write, regions, advice = setup.Add, added, "Give every region the new topology and boundaries, and restart its nodes one at a time."
			}
			files, err := write(args[0], regions)
			if err != nil {
				return err
			}
			return a.printWritten(files, advice)
		},
	}
	cmd.Flags().StringArrayVar(&regions, "region", nil, "a region and where others reach it, as `NAME=HOST` or NAME=HOST:PORT; repeat it for each (default: three on loopback)")
	cmd.Flags().StringArrayVar(&added, "add-region", nil, "add the region `NAME=HOST` to a deployment that exists")
	cmd.MarkFlagsMutuallyExclusive("region", "add-region")
	return cmd
}

func (a *app) renew() *cobra.Command {
	return &cobra.Command{
		Use:   "renew DIR",
		Short: "Replace the certificates and tokens that init wrote, for another year",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := setup.Renew(args[0])
			if err != nil {
				return err
			}
			return a.printWritten(files, "Copy each region's files to its nodes, which take them up as they run.")
		},
	}
}

func (a *app) printWritten(files []string, advice string) error {
	return a.print(object{"files": files}, func(p page) {
		for _, file := range files {
			p.line("Wrote %s", file)
		}
		p.line("\n%s", advice)
	})
}

// withSettings gives a command the flags for a node's settings, and returns how to load them.
func withSettings(cmd *cobra.Command) (load func() (config.Node, error)) {
	file := cmd.Flags().String("config", "", "the node's settings, a YAML `FILE`")
	overrides := cmd.Flags().StringArray("set", nil, "a setting as `KEY=VALUE`, which overrides the file and ONECAB_* variables; repeat it for each")
	require(cmd, "config")
	return func() (config.Node, error) { return config.Load(*file, *overrides...) }
}

func (a *app) config() *cobra.Command {
	check := &cobra.Command{Use: "check", Short: "List every mistake in a node's settings and the files that they name", Args: cobra.NoArgs}
	load := withSettings(check)
	check.RunE = func(*cobra.Command, []string) error {
		settings, err := load()
		mistakes := config.Mistakes{}
		if mistakes.Note("", err); !mistakes.Unreadable() {
			mistakes.Note("", node.Check(settings))
		}
		err = a.print(object{"mistakes": mistakes}, func(p page) {
			p.line("%s", cmp.Or(mistakes.Error(), "The settings of "+settings.Region+" are good."))
		})
		if len(mistakes) > 0 {
			return fmt.Errorf("mistakes found: %d", len(mistakes))
		}
		return err
	}
	return group("config", "Work with a node's settings", check)
}

func (a *app) migrate() *cobra.Command {
	cmd := &cobra.Command{Use: "migrate", Short: "Bring a region's database up to date, as serve does when it starts", Args: cobra.NoArgs}
	load := withSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := load()
		if err != nil {
			return err
		}
		schema, err := store.Migrate(cmd.Context(), settings.PostgresURL, settings.Region)
		if err != nil {
			return err
		}
		return a.print(object{"region": settings.Region, "schemaVersion": schema}, func(p page) {
			p.line("The database of %s is up to date, at version %d.", settings.Region, schema)
		})
	}
	return cmd
}

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Say which build this is",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return a.print(object{"version": release.Version(), "go": runtime.Version(), "platform": platform}, func(p page) {
				p.line("onecab %s (%s, %s)", release.Version(), runtime.Version(), platform)
			})
		},
	}
}
