package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/cli"
)

func commandsPage() string {
	root := cli.Commands()
	var index, details strings.Builder
	var describe func(cmd *cobra.Command)
	describe = func(cmd *cobra.Command) {
		for _, sub := range cmd.Commands() {
			describe(sub)
		}
		if cmd.HasSubCommands() || cmd.Hidden {
			return
		}
		path := cmd.CommandPath()
		fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cmd.Short)
		fmt.Fprintf(&details, "\n## %s\n\n%s\n\n```\n%s\n", path, cmp.Or(strings.TrimSpace(cmd.Long), cmd.Short+"."), cmd.UseLine())
		if cmd.HasAvailableLocalFlags() {
			details.WriteString("\n" + cmd.LocalFlags().FlagUsages())
		}
		if cmd.HasExample() {
			details.WriteString("\n" + cmd.Example + "\n")
		}
		details.WriteString("```\n")
	}
	describe(root)
	return fmt.Sprintf("# Commands\n\n| Command | Does |\n|---|---|\n%s\nEvery command takes these flags:\n\n```\n%s```\n\n"+
		"`onecab completion bash` (or `zsh`, `fish`, `powershell`) prints a script that completes them.\n%s",
		&index, root.PersistentFlags().FlagUsages(), &details)
}
