// Command onecab runs and operates a multi-region ride-booking platform.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/onecab/onecab/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
