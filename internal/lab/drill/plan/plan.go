// Package plan says what a drill does: its traffic, its timeline of faults and
// operator actions, and what it expects. docs/drills.md describes the file.
package plan

import (
	"fmt"
	"slices"
	"time"
)

// Plan is one drill.
type Plan struct {
	Name     string        `json:"name"`
	About    string        `json:"about,omitempty"`
	City     string        `json:"city"` // the one that roles and moves refer to
	Duration time.Duration `json:"duration"`
	Traffic  Traffic       `json:"traffic"`
	Timeline []Step        `json:"timeline"`
	Expect   Expect        `json:"expect"`

	source   string // for mistakes that only a cluster reveals
	cityLine int
}

// Traffic is the people of each test city. Shares are from 0 to 1.
type Traffic struct {
	Riders       int     `json:"riders"`
	Drivers      int     `json:"drivers"`
	DoubleTap    float64 `json:"doubleTap"`
	LostAnswer   float64 `json:"lostAnswer"`
	SwitchRegion float64 `json:"switchRegion"`
	TwoDevices   float64 `json:"twoDevices"`
	Cancel       float64 `json:"cancel"`
}

// Expect is what a drill requires beyond the promises. A missed Min makes it
// inconclusive, since it did not exercise what it set out to.
type Expect struct {
	MinRides     int           `json:"minRides"`
	MinRejects   int           `json:"minRejects"`
	MinConflicts int           `json:"minConflicts"`
	MaxConflicts *int          `json:"maxConflicts,omitempty"`
	OwnerSuccess float64       `json:"ownerSuccess"`
	Success      float64       `json:"success"`
	HealWithin   time.Duration `json:"healWithin"`
	// OthersSuccess is OwnerSuccess during each step, in the regions that it spares.
	OthersSuccess float64 `json:"othersSuccess,omitempty"`
	// MaxOverstated is how far a region's own success rate may exceed what its callers saw.
	MaxOverstated *float64 `json:"maxOverstated,omitempty"`
	// MaxSpoiledRides bounds the rides that are cancelled, or lose their driver, without cause.
	MaxSpoiledRides *int `json:"maxSpoiledRides,omitempty"`
}

func defaults(name string) Plan {
	return Plan{
		Name: name, source: name,
		Traffic: Traffic{Riders: 4, Drivers: 6, DoubleTap: 0.3, LostAnswer: 0.2, SwitchRegion: 0.3, Cancel: 0.1},
		Expect:  Expect{MinRides: 10, HealWithin: 20 * time.Second},
	}
}

// Action is what a step does.
type Action string

// The actions.
const (
	Isolate          Action = "isolate"
	Cut              Action = "cut"
	CutOneWay        Action = "cut-one-way"
	Delay            Action = "delay"
	Move             Action = "move"
	Failover         Action = "failover"
	KillNode         Action = "kill-node"
	LoseRedis        Action = "lose-redis"
	RestartDatabase  Action = "restart-database"
	HangDatabase     Action = "hang-database"
	ReadOnlyDatabase Action = "read-only-database"
	WrongClock       Action = "wrong-clock"
)

// arguments are the keys that each action needs, beside at and do. It takes no
// others, except that one with a region may name an alarm.
var arguments = map[Action][]string{
	Isolate:          {"region", "for"},
	Cut:              {"from", "to", "for"},
	CutOneWay:        {"from", "to", "for"},
	Delay:            {"from", "to", "by", "for"},
	Move:             {"to"},
	Failover:         {"to"},
	KillNode:         {"region", "for"},
	LoseRedis:        {"region", "for"},
	RestartDatabase:  {"for"},
	HangDatabase:     {"region", "for"},
	ReadOnlyDatabase: {"region", "for"},
	WrongClock:       {"region", "by", "for"},
}

// OnLinks reports whether the action acts on links, which real cities share.
func (a Action) OnLinks() bool { return a == Isolate || a == Cut || a == CutOneWay || a == Delay }

// Moves reports whether the action gives a city to another region.
func (a Action) Moves() bool { return a == Move || a == Failover }

// Crashes reports whether the action ends a process.
func (a Action) Crashes() bool { return a == KillNode || a == LoseRedis || a == RestartDatabase }

// OnDatabase reports whether the action strikes one region's database alone.
func (a Action) OnDatabase() bool {
	return a == HangDatabase || a == ReadOnlyDatabase || a == WrongClock
}

// LocalOnly reports whether the action needs a throwaway cluster.
func (a Action) LocalOnly() bool { return a.Crashes() || a.OnDatabase() }

// Step is one fault or operator action.
type Step struct {
	At     time.Duration `json:"at"`
	Do     Action        `json:"do"`
	Region string        `json:"region,omitempty"`
	From   string        `json:"from,omitempty"`
	To     string        `json:"to,omitempty"`
	By     time.Duration `json:"by,omitempty"`
	For    time.Duration `json:"for,omitempty"`
	// Alarm is the kind that Region must raise during the step, and clear after it.
	Alarm string `json:"alarm,omitempty"`

	line int
}

// Has reports whether any step's action is of some kind, such as [Action.Moves].
func (p Plan) Has(kind func(Action) bool) bool {
	return slices.ContainsFunc(p.Timeline, func(s Step) bool { return kind(s.Do) })
}

// Links returns the links that a step acts on, each as from and to.
func (s Step) Links(regions []string) (links [][2]string) {
	if s.Do.OnLinks() && s.Do != Isolate {
		return [][2]string{{s.From, s.To}}
	}
	for _, other := range regions {
		if s.Do == Isolate && other != s.Region {
			links = append(links, [2]string{s.Region, other})
		}
	}
	return links
}

// Describe says what a step of the plan does.
func (p Plan) Describe(s Step) string {
	switch s.Do {
	case Isolate:
		return fmt.Sprintf("Cut %s off from every other region for %v", s.Region, s.For)
	case Cut:
		return fmt.Sprintf("Cut the link between %s and %s for %v", s.From, s.To, s.For)
	case CutOneWay:
		return fmt.Sprintf("Keep %s from calling %s for %v", s.From, s.To, s.For)
	case Delay:
		return fmt.Sprintf("Add %v to each round trip between %s and %s for %v", s.By, s.From, s.To, s.For)
	case Move:
		return fmt.Sprintf("Hand %s over to %s", p.City, s.To)
	case Failover:
		return fmt.Sprintf("Take %s to %s by force, leaving its owner serving", p.City, s.To)
	case KillNode:
		return fmt.Sprintf("Kill the node of %s and keep it down for %v", s.Region, s.For)
	case LoseRedis:
		return fmt.Sprintf("Kill the Redis of %s and start an empty one after %v", s.Region, s.For)
	case HangDatabase:
		return fmt.Sprintf("Freeze every connection to the database of %s, and let new ones work after %v", s.Region, s.For)
	case ReadOnlyDatabase:
		return fmt.Sprintf("Make the database of %s read-only for %v", s.Region, s.For)
	case WrongClock:
		return fmt.Sprintf("Step the database clock of %s %v ahead, and back after %v", s.Region, s.By, s.For)
	default:
		return fmt.Sprintf("Crash the database server and start it again after %v", s.For)
	}
}
