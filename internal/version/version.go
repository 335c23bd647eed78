// Package version says which build of onecab this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in release archives.
var release string

// String returns the release, or else the module's version as Go recorded it.
func String() string {
	var recorded string
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}
