package cli

import (
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/trust/auth"
)

func (a *app) token() *cobra.Command {
	var (
		id      auth.Identity
		keyFile string
		life    time.Duration
	)
	create := &cobra.Command{
		Use:   "create",
		Short: "Issue a token",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if life <= 0 {
				return errors.New("--for must be positive")
			}
			id.Expires = time.Now().Add(life)
			key, err := config.ReadFile(keyFile, config.MaxTextBytes)
			if err != nil {
				return err
			}
			token, err := auth.SignWith(key, id)
			if err != nil {
				return err
			}
			return a.print(object{"token": token, "expireTime": id.Expires.UTC()}, func(p page) { p.line("%s", token) })
		},
	}
	create.Flags().StringVar(&keyFile, "key", "", "the signing key, a PEM `FILE`")
	create.Flags().StringVar((*string)(&id.Role), "role", string(auth.Backend), "backend, support, admin or peer")
	create.Flags().StringVar(&id.Subject, "subject", "", "who bears it; for a peer, the region's name")
	create.Flags().DurationVar(&life, "for", 90*24*time.Hour, "how long it is good")

	keygen := &cobra.Command{
		Use:   "keygen NAME",
		Short: "Write a signing key to NAME.key, and what nodes check tokens with to NAME.pub",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private, public, err := auth.NewKey()
			if err != nil {
				return err
			}
			file, err := os.OpenFile(args[0]+".key", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600) // never over a key in use
			if err != nil {
				return err
			}
			_, err = file.Write(private)
			if err := errors.Join(err, file.Close(), os.WriteFile(args[0]+".pub", public, 0o644)); err != nil {
				return err
			}
			return a.print(object{"key": file.Name(), "publicKey": args[0] + ".pub"}, func(p page) {
				p.line("Wrote %[1]s.key, which no node needs, and %[1]s.pub.", args[0])
			})
		},
	}
	return group("token", "Make keys and tokens", keygen, require(create, "key", "subject"))
}
