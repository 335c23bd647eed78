package plan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onecab/onecab/internal/mesh/link"
)

const (
	maxDuration  = 10 * time.Minute
	maxPeople    = 100
	maxClockStep = 24 * time.Hour
	maxCount     = 1_000_000
	// minFault is long enough to prove that a fault took hold.
	minFault = 2 * time.Second
	// aftermath is how long traffic outlasts the timeline, unless the file says.
	aftermath = 5 * time.Second
)

// Mistake is something wrong in a drill file.
type Mistake struct {
	File    string
	Line    int
	Message string
}

func (m *Mistake) Error() string { return fmt.Sprintf("%s: line %d: %s", m.File, m.Line, m.Message) }

// mistakes gathers all that is wrong with one file.
type mistakes struct {
	file string
	all  []*Mistake
}

func (m *mistakes) add(line int, format string, args ...any) {
	m.all = append(m.all, &Mistake{m.file, max(line, 1), fmt.Sprintf(format, args...)})
}

func (m *mistakes) err() (err error) {
	slices.SortStableFunc(m.all, func(a, b *Mistake) int { return a.Line - b.Line })
	for _, mistake := range slices.CompactFunc(m.all, func(a, b *Mistake) bool { return *a == *b }) {
		err = errors.Join(err, mistake)
	}
	return err
}

// Parse reads a drill file. It reports every mistake, each as a *Mistake.
func Parse(file string, text []byte) (Plan, error) {
	p := defaults(strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	p.source = file
	r := &reader{mistakes{file: file}}
	if root := r.document(text); root != nil {
		r.plan(root, &p)
	}
	return p, r.err()
}

type reader struct{ mistakes }

var syntaxError = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

// tidy undoes what editors and web pages do to text, and keeps every line in its place.
var tidy = strings.NewReplacer("\t", "  ", "\u00a0", " ", "```", "#")

func (r *reader) document(saved []byte) (root *yaml.Node) {
	decoded, _, _ := transform.Bytes(encoding.BOMOverride(transform.Nop), saved) // bad bytes are passed on
	text := []byte(tidy.Replace(string(decoded)))
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if root == nil {
				r.add(1, "the file is empty; a drill needs a timeline")
			}
			return root
		case err != nil:
			parts := syntaxError.FindStringSubmatch("yaml: " + strings.TrimPrefix(err.Error(), "yaml: "))
			line, _ := strconv.Atoi(parts[1])
			if line == 0 { // the library names none for a bad character
				line = 1 + bytes.Count(text[:max(0, bytes.IndexFunc(text, unreadable))], []byte("\n"))
			}
			r.add(line, "this is not valid YAML: %s", parts[2])
			return nil
		case len(document.Content) == 0 || document.Content[0].Tag == "!!null":
		case root != nil:
			r.add(document.Line, "a file holds one drill, and another starts here")
			return nil
		default:
			root = document.Content[0]
		}
	}
}

func unreadable(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) && !unicode.IsSpace(r)
}

func (r *reader) plan(root *yaml.Node, p *Plan) {
	t, e := &p.Traffic, &p.Expect
	lines := r.mapping(root, fields{
		"name":     text(&p.Name),
		"about":    text(&p.About),
		"city":     word(&p.City),
		"duration": duration(&p.Duration, time.Second, maxDuration),
		"traffic": r.nested(fields{
			"riders":        count(&t.Riders, 1, maxPeople),
			"drivers":       count(&t.Drivers, 1, maxPeople),
			"double_tap":    share(&t.DoubleTap),
			"lost_answer":   share(&t.LostAnswer),
			"switch_region": share(&t.SwitchRegion),
			"two_devices":   share(&t.TwoDevices),
			"cancel":        share(&t.Cancel),
		}),
		"timeline": func(n *yaml.Node) error {
			if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
				return errors.New(`must be a list of steps, each starting with "- "`)
			}
			for _, item := range n.Content {
				p.Timeline = append(p.Timeline, r.step(item))
			}
			return nil
		},
		"expect": r.nested(fields{
			"min_rides":         count(&e.MinRides, 1, maxCount),
			"min_rejects":       anyCount(&e.MinRejects),
			"min_conflicts":     anyCount(&e.MinConflicts),
			"max_conflicts":     optional(&e.MaxConflicts, anyCount),
			"max_spoiled_rides": optional(&e.MaxSpoiledRides, anyCount),
			"max_overstated":    optional(&e.MaxOverstated, share),
			"others_success":    share(&e.OthersSuccess),
			"owner_success":     share(&e.OwnerSuccess),
			"success":           share(&e.Success),
			"heal_within":       duration(&e.HealWithin, time.Second, maxDuration),
		}),
	})
	if p.cityLine = lines["city"]; lines != nil && lines["timeline"] == 0 {
		r.add(root.Line, "a drill needs a timeline")
	}
	slices.SortStableFunc(p.Timeline, func(a, b Step) int { return cmp.Compare(a.At, b.At) })
	limit := cmp.Or(p.Duration, maxDuration-aftermath)
	for _, s := range p.Timeline {
		if end := s.At + s.For; end >= limit {
			r.add(s.line, "the step ends at %v, and must end before %v for the traffic to outlast it", end, limit)
		} else if lines["duration"] == 0 {
			p.Duration = max(p.Duration, end+aftermath)
		}
	}
}

func (r *reader) step(n *yaml.Node) Step {
	s := Step{line: n.Line}
	lines := r.mapping(n, fields{
		"at":     duration(&s.At, 0, maxDuration),
		"do":     action(&s.Do),
		"region": word(&s.Region),
		"from":   word(&s.From),
		"to":     word(&s.To),
		"by":     duration(&s.By, time.Millisecond, maxClockStep),
		"alarm":  alarm(&s.Alarm),
		"for":    duration(&s.For, minFault, maxDuration),
	})
	needs := append([]string{"at", "do"}, arguments[s.Do]...)
	for _, key := range needs {
		if lines != nil && lines[key] == 0 {
			r.add(n.Line, "%s needs %q", cmp.Or(s.Do, "a step"), key)
		}
	}
	takes := needs
	if slices.Contains(needs, "region") {
		takes = append(takes, "alarm")
	}
	for _, key := range slices.Sorted(maps.Keys(lines)) {
		if s.Do != "" && !slices.Contains(takes, key) {
			r.add(lines[key], "%s takes no %q, only %s", s.Do, key, strings.Join(takes, ", "))
		}
	}
	switch {
	case s.Do != Delay:
	case s.By > link.MaxDelay:
		r.add(lines["by"], "by must be from 1ms to %v, not %v", link.MaxDelay, s.By)
	case s.For > 0 && s.For < 2*s.By:
		r.add(lines["for"], "a delay must last for two round trips at least")
	}
	return s
}

// A field reads one value into its place. Its error follows the key's name.
type (
	field  func(*yaml.Node) error
	fields map[string]field
)

// mapping reads the known keys, and returns the line of each that was there.
func (r *reader) mapping(n *yaml.Node, known fields) (lines map[string]int) {
	choices := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	if n = cmp.Or(n.Alias, n); n.Kind != yaml.MappingNode {
		r.add(n.Line, `expected "KEY: VALUE" here, with a space after the colon; the keys are %s`, choices)
		return nil
	}
	lines = map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], cmp.Or(pair[1].Alias, pair[1])
		name := fold(key.Value, "_")
		switch read := known[name]; {
		case read == nil:
			r.add(key.Line, "there is no key %q here; the keys are %s", key.Value, choices)
		case lines[name] > 0:
			r.add(key.Line, "%s is given on line %d already", name, lines[name])
		default:
			lines[name] = key.Line
			if err := read(value); err != nil {
				r.add(key.Line, "%s %v", name, err)
			}
		}
	}
	return lines
}

func (r *reader) nested(known fields) field {
	return func(n *yaml.Node) error {
		if n.Tag != "!!null" { // as when all its keys are commented out
			r.mapping(n, known)
		}
		return nil
	}
}
