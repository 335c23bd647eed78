// Package release says which build of onecab this is.
package release

import (
	"cmp"
	"runtime/debug"
)

// version is set by the linker in release archives.
var version string

// Version returns the release, or else the module's version as Go recorded it.
func Version() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(version, recorded, "(devel)")
}
