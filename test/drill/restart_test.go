package drill_test

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/onecab/onecab/internal/lab/dbfault"
	"github.com/onecab/onecab/internal/lab/devcluster"
	tc "github.com/onecab/onecab/internal/testkit/testcluster"
	"github.com/onecab/onecab/pkg/api/onecabv1"
)

func TestDevStartsOnTheFaultsThatItsLastRunLeft(t *testing.T) {
	t.Parallel()
	options := devcluster.Options{Dir: t.TempDir(), BasePort: tc.ReservePorts(t), Say: io.Discard}
	c := tc.StartDev(t, options)
	for region, cut := range map[string]*onecabv1.CutLinkRequest{
		tc.India:   {Peer: tc.Europe},
		tc.Europe:  {Peer: tc.America, Fault: onecabv1.LinkFault_LINK_FAULT_DROP_INBOUND},
		tc.America: {Peer: tc.India, Fault: onecabv1.LinkFault_LINK_FAULT_DELAY, Delay: durationpb.New(5 * time.Second)},
	} {
		cut.Duration = durationpb.New(15 * time.Minute)
		_, err := c.At(region).CutLink(tc.Context(t), cut) // at one end, as the console does
		require.NoError(t, err)
	}
	var settings struct {
		URL string `yaml:"postgres_url"`
	}
	text, err := os.ReadFile(c.Dir.Path(tc.India + ".yaml"))
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(text, &settings))
	require.NoError(t, dbfault.ShiftClock(t.Context(), settings.URL, time.Hour)) // which would end the cut
	require.NoError(t, dbfault.SetReadOnly(t.Context(), settings.URL, true))
	require.NoError(t, c.Stop())

	var said strings.Builder
	options.Say = &said
	require.NoError(t, tc.StartDev(t, options).Stop())
	assert.Contains(t, said.String(), "The link between ap-south-1 and eu-west-1 is still cut, for 1")
	assert.Contains(t, said.String(), "The link between eu-west-1 and us-east-1 is still cut one way")
	assert.Contains(t, said.String(), "The link between us-east-1 and ap-south-1 is still delayed")
}
