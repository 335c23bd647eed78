// Package cli is the onecab command.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config/cluster"
)

// app is one run of the command.
type app struct {
	in          io.Reader
	out, errOut io.Writer

	clusterFile string
	output      string
	yes         bool
	printed     bool // standard output has its result
}

// Run runs the command with some arguments, and returns its exit status.
func Run(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	a := &app{in: in, out: out, errOut: errOut}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(errOut)
	if err := root.ExecuteContext(ctx); err != nil {
		a.printError(err)
		return 1
	}
	return 0
}

// Commands returns the tree of commands, to be described and not run.
func Commands() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "onecab",
		Short:         "Ride booking across regions: one rider, one cab, even through a partition",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	for _, g := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Run a cluster:", []*cobra.Command{a.demo(), a.dev(), a.serve(), a.version()}},
		{"Set up a deployment:", []*cobra.Command{a.initialize(), a.renew(), a.token(), a.config(), a.migrate()}},
		{"Work with rides:", []*cobra.Command{a.book(), a.get(), a.history(), a.cancel(), a.simulate(), a.review()}},
		{"Operate:", []*cobra.Command{a.status(), a.link(), a.city(), a.region(), a.conflicts(), a.drill(), a.bench()}},
	} {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, cmd := range g.commands {
			cmd.GroupID = g.title
			root.AddCommand(cmd)
		}
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.clusterFile, "cluster", os.Getenv("ONECAB_CLUSTER"), "the cluster `FILE` (default: $ONECAB_CLUSTER, or the one that dev started)")
	flags.StringVarP(&a.output, "output", "o", "text", "the `FORMAT` of the result: text or json")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before acting")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if a.output != "text" && a.output != "json" {
			return fmt.Errorf("--output must be text or json, not %q", a.output)
		}
		return nil
	}
	return root
}

// group is a command that only has subcommands. Unlike cobra's own, it fails on one
// that it does not know.
func group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(subcommands...)
	return cmd
}

// client makes a command that works on a running cluster. It takes as many
// arguments as its use line has upper-case words.
func (a *app) client(use, short string, run func(ctx context.Context, c *cluster.Cluster, args []string) error) *cobra.Command {
	want := strings.Fields(use)[1:]
	return &cobra.Command{
		Use:   use,
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != len(want) {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := cluster.Open(a.clusterFile)
			if err != nil {
				return err
			}
			defer c.Close()
			return run(cmd.Context(), c, args)
		},
	}
}

func require(cmd *cobra.Command, flags ...string) *cobra.Command {
	for _, name := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}

// confirm asks before something that can hurt.
func (a *app) confirm(ctx context.Context, format string, args ...any) error {
	if a.yes {
		return nil
	}
	_, _ = fmt.Fprintf(a.errOut, format+" [y/N] ", args...)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.in).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	a.notef("")
	return errors.New("not confirmed, so nothing was done; a script passes --yes")
}
