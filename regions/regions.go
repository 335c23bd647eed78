// Package regions holds the default topology and its cities' boundaries.
package regions

import "embed"

// Topology is the name of the topology in Files.
const Topology = "topology.yaml"

// Files holds the topology and the boundaries that it names.
//
//go:embed topology.yaml *.geojson
var Files embed.FS
