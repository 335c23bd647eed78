package plan

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
)

// roles let one file run on any cluster: the city's owner, and then the other
// regions in order.
var roles = []string{"owner", "secondary", "third"}

// Site is the cluster that a drill runs on.
type Site struct {
	Regions []string
	// Owners holds the region of each test city.
	Owners map[string]string
	// Local says that the drill may end the cluster's processes.
	Local bool
}

// Cities lists the test cities in order.
func (s Site) Cities() []string { return slices.Sorted(maps.Keys(s.Owners)) }

// Place returns the plan with a city chosen and regions in place of roles.
func (p Plan) Place(site Site) (Plan, error) {
	cities := site.Cities()
	if len(cities) == 0 {
		return p, errors.New("the cluster has no test city, and a drill books in no other")
	}
	m := mistakes{file: p.source}
	if p.City = cmp.Or(p.City, cities[0]); site.Owners[p.City] == "" {
		m.add(p.cityLine, "%q is not a test city; the cluster has %s", p.City, strings.Join(cities, ", "))
		return p, m.err()
	}
	if p.source == random && !site.Local {
		return p, errors.New("the random drill may end any process, so it runs only on a throwaway cluster: add --local")
	}
	owner := site.Owners[p.City]
	cast := append([]string{owner}, slices.DeleteFunc(slices.Clone(site.Regions), func(r string) bool { return r == owner })...)
	p.Timeline = slices.Clone(p.Timeline)
	for i := range p.Timeline {
		s := &p.Timeline[i]
		for _, name := range []*string{&s.Region, &s.From, &s.To} {
			switch role := slices.Index(roles, *name); {
			case *name == "" || slices.Contains(cast, *name):
			case role < 0:
				m.add(s.line, "there is no region %q; name one of %s", *name, strings.Join(slices.Concat(roles, cast), ", "))
			case role >= len(cast):
				m.add(s.line, "%q needs %d regions, and the cluster has %d", *name, role+1, len(cast))
			default:
				*name = cast[role]
			}
		}
		switch {
		case s.From != "" && s.From == s.To:
			m.add(s.line, "a link joins two different regions, not %s and itself", s.From)
		case s.Do == Isolate && len(cast) == 1:
			m.add(s.line, "the cluster has one region, so there is no link to cut")
		case s.Do.LocalOnly() && !site.Local:
			m.add(s.line, "%s runs only on a throwaway cluster: add --local", s.Do)
		case s.Do.Moves() && s.To == owner:
			m.add(s.line, "%s is in %s already by then", p.City, owner)
		case s.Do.Moves():
			owner = s.To
		}
		for _, earlier := range p.Timeline[:i] {
			if earlier.At+earlier.For > s.At && shareALink(earlier.Links(cast), s.Links(cast)) {
				m.add(s.line, "a link takes one fault at a time, and that of line %d has not ended", earlier.line)
			}
			if earlier.At+earlier.For > s.At && earlier.Do.OnDatabase() && s.Do.OnDatabase() && earlier.Region == s.Region {
				m.add(s.line, "a database takes one fault at a time, and that of line %d has not ended", earlier.line)
			}
		}
	}
	return p, m.err()
}

func shareALink(some, others [][2]string) bool {
	return slices.ContainsFunc(some, func(l [2]string) bool {
		return slices.Contains(others, l) || slices.Contains(others, [2]string{l[1], l[0]})
	})
}
