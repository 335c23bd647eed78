package peer

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/onecab/onecab/internal/region/health"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

// TopologyDigest hashes the parts of the topology that Alarms compares with each peer's.
func (m *Mesh) TopologyDigest() string {
	sum := sha256.Sum256(fmt.Append(nil, m.numbers, m.digests)) // which prints maps in order
	return fmt.Sprintf("%x", sum[:4])
}

// Alarms reports the peers whose topologies or clocks differ from this node's, and the
// regions that call without being peers.
func (m *Mesh) Alarms() (alarms []*onecabv1.Alarm) {
	raise := func(kind, subject, message string) {
		alarms = append(alarms, &onecabv1.Alarm{Kind: kind, Subject: subject, Message: message})
	}
	for _, p := range m.Peers {
		s := p.Status()
		differences := slices.Concat(differing("region", m.numbers, s.Report.GetRegionNumbers()), differing("city", m.digests, s.Report.GetCityDigests()))
		if s.Report != nil && len(differences) > 0 {
			raise(health.AlarmTopology, p.Name, "its topology differs from this node's in "+strings.Join(differences, ", ")+"; give both the same file and restart their nodes")
		}
		ahead := s.ClockAhead
		if _, skewed := health.Skew(ahead); !skewed && len(s.Nodes) > 0 { // a step of its database's clock that its region still hides
			ahead += time.Duration(s.Nodes[0].GetDatabaseClockOffsetSeconds() * float64(time.Second))
		}
		if skew, skewed := health.Skew(ahead); skewed {
			raise(health.AlarmClock, p.Name, "its clock is "+skew+" this region's; look at both databases' machines")
		}
	}
	for _, name := range m.Strangers() {
		raise(health.AlarmUnknownPeer, name, "it calls with a peer's token, and is refused as the topology does not name it; stop it, or add it")
	}
	return alarms
}

func differing[V comparable](kind string, ours, theirs map[string]V) (names []string) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if ours[key] != theirs[key] {
			names = append(names, kind+" "+key)
		}
	}
	return names
}
