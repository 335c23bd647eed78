// Command events prints every region's events. It keeps a cursor for each in a
// directory, so that it goes on where it stopped.
//
//	ONECAB_TOKEN=... go run ./examples/events DIR REGION=ADDRESS...
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/onecab/onecab/pkg/api/onecabv1"
	"github.com/onecab/onecab/pkg/client"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: events DIR REGION=ADDRESS...")
	}
	log.Fatal(followAll(context.Background(), os.Args[1], os.Args[2:], os.Getenv("ONECAB_TOKEN"), func(e *onecabv1.WatchEventsResponse) error {
		_, err := fmt.Println(e.GetRegion(), e.GetType(), e.GetId())
		return err
	}))
}

// handler is called for several regions at once, and may see an event again after
// a restart.
type handler func(*onecabv1.WatchEventsResponse) error

// followAll returns only with an error. A region that is down is waited for, and
// holds up no other.
func followAll(ctx context.Context, dir string, regions []string, token string, handle handler) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	followers, ctx := errgroup.WithContext(ctx)
	for _, region := range regions {
		followers.Go(func() error {
			name, address, ok := strings.Cut(region, "=")
			if !ok {
				return fmt.Errorf("%q is not REGION=ADDRESS", region)
			}
			return fmt.Errorf("%s: %w", name, follow(ctx, filepath.Join(dir, name+".cursor"), address, token, handle))
		})
	}
	return followers.Wait()
}

func follow(ctx context.Context, cursorFile, address, token string, handle handler) (err error) {
	cursor, err := os.ReadFile(cursorFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	api, err := client.New([]string{address}, token)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, api.Close()) }()
	events, err := api.WatchEvents(ctx, &onecabv1.WatchEventsRequest{Cursor: string(cursor)})
	if err != nil {
		return err
	}
	for {
		event, err := events.Recv() // it reconnects by itself
		if errors.Is(err, client.CursorExpired) {
			return fmt.Errorf("%w (to accept the gap, delete %s)", err, cursorFile)
		} else if err != nil {
			return err
		}
		// In this order a crash repeats an event; in the other it would lose one.
		if err := handle(event); err != nil {
			return err
		}
		if err := renameio.WriteFile(cursorFile, []byte(event.GetCursor()), 0o600); err != nil {
			return err
		}
	}
}
