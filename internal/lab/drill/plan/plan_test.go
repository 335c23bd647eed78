package plan

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const clean = `name: monsoon
about: Mumbai loses its links
duration: 20s
traffic:
  riders: 8
  double_tap: 25%
timeline:
  - at: 2s
    do: isolate
    region: owner
    for: 6s
  - {at: 4s, do: failover, to: secondary}
expect:
  max_conflicts: 7
  owner_success: 99.5%
`

var site = Site{
	Regions: []string{"ap-south-1", "eu-west-1", "us-east-1"},
	Owners:  map[string]string{"bom": "ap-south-1", "lon": "eu-west-1"},
}

func parse(t *testing.T, text string) Plan {
	t.Helper()
	p, err := Parse("d.yaml", []byte(text))
	require.NoError(t, err)
	for i := range p.Timeline {
		p.Timeline[i].line = 0
	}
	return p
}

func TestAFileOverridesTheDefaults(t *testing.T) {
	want := defaults("d.yaml")
	want.Name, want.About, want.Duration = "monsoon", "Mumbai loses its links", 20*time.Second
	want.Traffic.Riders, want.Traffic.DoubleTap = 8, 0.25
	want.Expect.MaxConflicts, want.Expect.OwnerSuccess = new(7), 0.995
	want.Timeline = []Step{{At: 2 * time.Second, Do: Isolate, Region: "owner", For: 6 * time.Second}, {At: 4 * time.Second, Do: Failover, To: "secondary"}}
	assert.Equal(t, want, parse(t, clean))

	least := parse(t, "timeline: [{at: 9s, do: move, to: owner}, {at: 1s, do: move, to: third}]")
	assert.Equal(t, "d", least.Name)
	assert.Equal(t, "third", least.Timeline[0].To, "steps are put in order")
	assert.Equal(t, 9*time.Second+aftermath, least.Duration)
}

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"from Notepad":     "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"from PowerShell":  utf16,
		"trailing spaces":  strings.ReplaceAll(clean, "\n", "  \n\n"),
		"tabs":             strings.ReplaceAll(clean, "  ", "\t"),
		"from a web page":  "```yaml\n" + strings.ReplaceAll(clean, " ", "\u00a0") + "```\n",
		"document markers": "---\n" + clean + "---\n",
		"typed by hand":    strings.NewReplacer("double_tap: 25%", "Double-Tap: 25 %", "isolate", "Isolate", "6s", "6 S", "region: owner", "region: Owner").Replace(clean),
	} {
		assert.Equal(t, parse(t, clean), parse(t, text), name)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"riders:", "rider:", `line 5: there is no key "rider" here; the keys are cancel, double_tap`},
		{"riders: 8", "riders: 8.5", "line 5: riders must be a whole number from 1 to 100"},
		{"riders: 8", "riders:", "line 5: riders needs a single value"},
		{"riders: 8", "riders: 8\n  riders: 9", "line 6: riders is given on line 5 already"},
		{"25%", "0.25", "line 6: double_tap must be from 0% to 100%, with the sign"},
		{"25%", "NaN%", "line 6: double_tap must be from 0% to 100%"},
		{"for: 6s", "for: 6", "line 11: for must be a time with its unit"},
		{"for: 6s", "for: 1s", "line 11: for must be from 2s to 10m0s"},
		{"at: 2s", "at: -2s", "line 8: at must be from 0s"},
		{"for: 6s", "for: 18s", "line 8: the step ends at 20s"},
		{"    for: 6s\n", "", `line 8: isolate needs "for"`},
		{"do: isolate", "do: explode", "line 9: do must be one of [cut cut-one-way"},
		{"to: secondary", "to: secondary, for: 3s", `line 12: failover takes no "for"`},
		{"{at: 4s, do: failover, to: secondary}", "failover", `line 12: expected "KEY: VALUE"`},
		{"    do: isolate", "    do: isolate: now", "line 9: this is not valid YAML"},
		{"links", "links \xe9", "line 2: this is not valid YAML: invalid trailing UTF-8"},
		{"expect:", "---\nexpect:", "line 13: a file holds one drill"},
		{"do: failover,", "do: failover, alarm: CLOCK_SKEW,", `line 12: failover takes no "alarm"`},
		{"do: failover,", "do: delay, from: third, by: 6s, for: 12s,", "line 12: by must be from 1ms to 5s"},
		{clean, "name: idle", "line 1: a drill needs a timeline"},
		{clean, "# nothing", "line 1: the file is empty"},

		{"region: owner", "region: mars-1", `line 8: there is no region "mars-1"`},
		{"name: monsoon", "city: nyc", `line 1: "nyc" is not a test city`},
		{"do: isolate", "do: kill-node", "line 8: kill-node runs only on a throwaway cluster"},
		{"do: isolate", "do: hang-database", "line 8: hang-database runs only on a throwaway cluster"},
		{"to: secondary", "to: owner", "line 12: bom is in ap-south-1 already"},
		{"do: failover,", "do: cut, for: 2s, from: eu-west-1,", "line 12: a link joins two different regions"},
		{"do: failover,", "do: cut, for: 2s, from: owner,", "line 12: a link takes one fault at a time, and that of line 8"},
	} {
		p, err := Parse("d.yaml", []byte(strings.Replace(clean, c.from, c.to, 1)))
		if err == nil {
			_, err = p.Place(site)
		}
		assert.ErrorContains(t, err, "d.yaml: "+c.want)
	}
}

func TestAllMistakesAreReportedAtOnce(t *testing.T) {
	_, err := Parse("d.yaml", []byte(strings.NewReplacer("20s", "20", "99.5%", "high").Replace(clean)))
	assert.Regexp(t, `^d.yaml: line 3: .*\nd.yaml: line 15: .*$`, err.Error())
}

func TestADatabaseTakesOneFaultAtATime(t *testing.T) {
	p := parse(t, "timeline: [{at: 1s, do: wrong-clock, region: owner, by: 200s, for: 5s, alarm: clock skew}, {at: 2s, do: hang-database, region: owner, for: 2s}]")
	assert.Equal(t, "CLOCK_SKEW", p.Timeline[0].Alarm)
	_, err := p.Place(Site{Regions: site.Regions, Owners: site.Owners, Local: true})
	assert.ErrorContains(t, err, "a database takes one fault at a time")
}

func TestRolesFollowTheCity(t *testing.T) {
	p, err := parse(t, "city: lon\n"+clean).Place(site)
	require.NoError(t, err)
	assert.Equal(t, [][2]string{{"eu-west-1", "ap-south-1"}, {"eu-west-1", "us-east-1"}}, p.Timeline[0].Links(site.Regions))
	assert.Equal(t, "Take lon to ap-south-1 by force, leaving its owner serving", p.Describe(p.Timeline[1]))

	_, err = parse(t, clean).Place(Site{Regions: site.Regions[:1], Owners: site.Owners})
	assert.ErrorContains(t, err, `"secondary" needs 2 regions, and the cluster has 1`)
	_, err = parse(t, clean).Place(Site{Regions: site.Regions})
	assert.ErrorContains(t, err, "no test city")
}

func TestBuiltInDrillsFitTheDefaultCluster(t *testing.T) {
	local, drawn := site, map[Action]bool{}
	local.Local = true
	for seed := range uint64(100) {
		for _, name := range Names() {
			p, err := Load(name, seed)
			require.NoError(t, err)
			assert.LessOrEqual(t, p.Duration, 40*time.Second, name)
			_, err = p.Place(local)
			require.NoError(t, err)
			_, err = p.Place(site)
			assert.Equal(t, p.LocalOnly(), err != nil, name)
			for _, s := range p.Timeline {
				drawn[s.Do] = drawn[s.Do] || name == random
			}
		}
	}
	for action := range arguments {
		assert.True(t, drawn[action], "no seed draws %s", action)
	}
	assert.Equal(t, randomFile(7), randomFile(7))
	assert.NotEqual(t, randomFile(7), randomFile(8))
}

func TestLoadFallsBackToAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mine.yaml")
	_, err := Load(path, 0)
	require.ErrorContains(t, err, "neither a file nor a built-in drill; those are flapping-link")
	require.NoError(t, os.WriteFile(path, []byte(clean), 0o600))
	p, err := Load(path, 0)
	require.NoError(t, err)
	assert.Equal(t, "monsoon", p.Name)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add(randomFile(1))
	f.Add([]byte("timeline: &a [*a]\ntraffic: &b {riders: *b}"))
	f.Fuzz(func(t *testing.T, text []byte) {
		p, err := Parse("d.yaml", text)
		if err != nil {
			mistake, ok := errors.AsType[*Mistake](err)
			require.True(t, ok, err)
			require.Positive(t, mistake.Line)
			return
		}
		require.NotEmpty(t, p.Timeline)
		for _, s := range p.Timeline {
			require.Contains(t, arguments, s.Do)
			require.Less(t, s.At+s.For, p.Duration)
		}
		require.LessOrEqual(t, p.Duration, maxDuration)
		_, _ = p.Place(site)
	})
}
