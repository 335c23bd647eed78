package boundary_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestOverlap(t *testing.T) {
	for name, c := range map[string]struct {
		ring string
		want bool
	}{
		"the same outline":            {square, true},
		"wholly inside":               {`[[3,3],[4,3],[4,4]]`, true},
		"all around":                  {`[[-5,-5],[30,-5],[30,30],[-5,30]]`, true},
		"a strip across a corner":     {`[[-50,58],[20,-12],[20,-11.99],[-50,58.01]]`, true},
		"filling a hole":              {lake, false},
		"sharing part of a border":    {`[[9,2],[12,2],[12,20],[9,20]]`, false},
		"a metre over the border":     {`[[8.99999,2],[12,2],[12,5],[9.00001,5]]`, false},
		"fifty metres over it":        {`[[8.9995,2],[12,2],[12,5],[8.9995,5]]`, true},
		"apart, with boxes that meet": {`[[8,11],[11,8],[11,11]]`, false},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := parse(t, polygon(park)), parse(t, polygon("["+c.ring+"]"))
			p, found := a.Overlap(b)
			require.Equal(t, c.want, found)
			require.True(t, !found || a.Contains(p) && b.Contains(p), p)
		})
	}
}

func TestRectanglesOverlapIfBothTheirSpansDo(t *testing.T) {
	span := rapid.Custom(func(t *rapid.T) [2]int {
		from := rapid.IntRange(0, 8).Draw(t, "from")
		return [2]int{from, rapid.IntRange(from+1, 9).Draw(t, "to")}
	})
	rectangle := func(x, y [2]int) string {
		return polygon(fmt.Sprintf("[[[%[1]d,%[3]d],[%[2]d,%[3]d],[%[2]d,%[4]d],[%[1]d,%[4]d]]]", x[0], x[1], y[0], y[1]))
	}
	meet := func(a, b [2]int) bool { return max(a[0], b[0]) < min(a[1], b[1]) }
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SliceOfN(span, 4, 4).Draw(t, "spans")
		_, found := parse(t, rectangle(s[0], s[1])).Overlap(parse(t, rectangle(s[2], s[3])))
		require.Equal(t, meet(s[0], s[2]) && meet(s[1], s[3]), found)
	})
}
