package health

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onecab/onecab/internal/base/release"
	"github.com/onecab/onecab/internal/wire/apierror"
)

// Require refuses a feature unless every node of some regions has its format. It waits for nothing.
func (m *Monitor) Require(feature release.Feature, regions ...string) error {
	if feature.Since <= release.FirstFormat {
		return nil
	}
	lagging := strings.Join(m.Lagging(feature.Since, regions...), ", ")
	if lagging == "" {
		return nil
	}
	message := fmt.Sprintf("%s needs format %d, so first upgrade %s", feature.Name, feature.Since, lagging)
	return apierror.New(apierror.OperationRefused, message, "lagging", lagging)
}

// Lagging names those who may lack a format in some regions: nodes of this region, and
// peers as a whole. A peer that is out of reach counts with the format that it last
// reported, so a partition takes no feature away.
func (m *Monitor) Lagging(format release.Format, regions ...string) (names []string) {
	reachable, stored := m.PeerFormats(), m.formats.Load().Peers
	for _, region := range regions {
		switch known := cmp.Or(reachable[region], stored[region]); {
		case region == m.Store.Region():
			for name, has := range m.nodeFormats() {
				if has < format {
					names = append(names, name)
				}
			}
		case known == 0:
			names = append(names, region+" (never heard)")
		case known < format:
			names = append(names, region)
		}
	}
	slices.Sort(names)
	return names
}

// nodeFormats returns the formats of the region's nodes, by a name for each.
func (m *Monitor) nodeFormats() map[string]release.Format {
	formats := map[string]release.Format{"node " + m.ID: release.CurrentFormat}
	for _, n := range m.otherNodes() {
		formats["node "+n.GetId()] = release.Reported(n.GetFormat())
	}
	if m.formats.Load().UnreportedNode {
		formats["a node of "+m.Store.Region()+" that reports no format"] = release.FirstFormat
	}
	return formats
}

// regionFormat is the format that all the region's nodes understand.
func (m *Monitor) regionFormat() release.Format {
	return slices.Min(slices.Collect(maps.Values(m.nodeFormats())))
}

// syncFormats stores what reachable peers report, and reads what the region's other nodes have stored.
func (m *Monitor) syncFormats(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	changed, stored := m.PeerFormats(), m.formats.Load().Peers
	maps.DeleteFunc(changed, func(region string, format release.Format) bool { return stored[region] == format })
	// After a failure the last reading stands, and the watchdog reports the cause.
	if formats, err := m.Store.Formats.Sync(ctx, changed, silentAfter); err == nil {
		m.formats.Store(&formats)
	}
}
