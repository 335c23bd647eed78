package peer

// CityDigests returns what this node's pings say of its topology's cities, which
// the caller must not change.
func (m *Mesh) CityDigests() map[string]string { return m.digests }
