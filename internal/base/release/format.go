package release

// Format numbers what a node understands of records and of forwarded calls. A change
// that an older node would misread or ignore takes the next number, and its feature
// is refused until the regions concerned have that: see health.Monitor.Require.
type Format int32

const (
	// FirstFormat is that of 0da7907, whose nodes report none and drop unknown fields.
	FirstFormat Format = 1
	// CurrentFormat is this build's.
	CurrentFormat Format = 2
)

// Reported returns the format of a node or region that reported a number, or 0 for none.
func Reported(number int32) Format { return max(Format(number), FirstFormat) }

// Feature is something that only nodes of some format or a later one get right.
// Every node has the zero Feature.
type Feature struct {
	Name  string
	Since Format
}

// ConditionalCancel would be carried out by an older owner whatever its conditions.
var ConditionalCancel = Feature{"a cancel with driverId or ifRevision", 2}
