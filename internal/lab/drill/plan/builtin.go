package plan

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/config"
)

//go:embed builtin/*.yaml
var builtin embed.FS

const random = "random"

// Names lists the built-in drills.
func Names() (names []string) {
	files, _ := builtin.ReadDir("builtin") // it is compiled in
	for _, file := range files {
		names = append(names, strings.TrimSuffix(file.Name(), ".yaml"))
	}
	return slices.Sorted(slices.Values(append(names, random)))
}

// Load returns a built-in drill, or else reads a file. The seed decides the
// timeline of the random drill.
func Load(nameOrFile string, seed uint64) (Plan, error) {
	if nameOrFile == random {
		return Parse(random, randomFile(seed))
	}
	text, err := builtin.ReadFile("builtin/" + nameOrFile + ".yaml")
	if err != nil {
		text, err = config.ReadFile(nameOrFile, config.MaxTextBytes)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%q is neither a file nor a built-in drill; those are %s", nameOrFile, strings.Join(Names(), ", "))
	}
	if err != nil {
		return Plan{}, err
	}
	return Parse(nameOrFile, text)
}

// LocalOnly reports whether the plan needs a throwaway cluster.
func (p Plan) LocalOnly() bool { return p.source == random || p.Has(Action.LocalOnly) }

// randomFile writes a drill of four faults, one after another.
func randomFile(seed uint64) []byte {
	r := rand.New(rand.NewPCG(seed, 0))
	file := []byte("about: Four faults of any kind, drawn from --seed\ntraffic: {riders: 6, drivers: 9, two_devices: 20%}\ntimeline:\n")
	actions := slices.Sorted(maps.Keys(arguments))
	at, owner := 2*time.Second, 0
	step := func(after time.Duration, format string, args ...any) {
		file = fmt.Appendf(file, "  - {at: %v, do: %s}\n", at+after, fmt.Sprintf(format, args...))
	}
	for range 4 {
		order, lasts := r.Perm(len(roles)), time.Duration(2+r.IntN(4))*time.Second
		a, b, heir := roles[order[0]], roles[order[1]], (owner+1+r.IntN(len(roles)-1))%len(roles)
		switch do := actions[r.IntN(len(actions))]; do {
		case Cut, CutOneWay:
			step(0, "%s, from: %s, to: %s, for: %v", do, a, b, lasts)
		case Delay:
			step(0, "%s, from: %s, to: %s, by: %dms, for: %v", do, a, b, 100+r.IntN(700), lasts)
		case Move:
			step(time.Second, "%s, to: %s", do, roles[heir])
			owner = heir
		case Failover:
			lasts = 6 * time.Second
			step(0, "%s, region: %s, for: %v", Isolate, roles[owner], lasts)
			step(2*time.Second, "%s, to: %s", do, roles[heir])
			owner = heir
		case RestartDatabase:
			step(0, "%s, for: %v", do, lasts)
		case WrongClock:
			step(0, "%s, region: %s, by: %ds, for: %v", do, a, 1+r.IntN(900), lasts)
		default:
			step(0, "%s, region: %s, for: %v", do, a, lasts)
		}
		at += lasts + 2*time.Second
	}
	return file
}
