package share

import "runtime/debug"

// ample is the memory at which every limit is one of count alone.
const ample = 16 << 30

// Memory returns some percent of the bytes that the process may use, which
// GOMEMLIMIT gives. docs/limits.md shows how the parts add up.
func Memory(percent int64) int { return int(min(debug.SetMemoryLimit(-1), ample) * percent / 100) }
