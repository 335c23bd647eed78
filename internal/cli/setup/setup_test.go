package setup_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/onecab/onecab/internal/cli/setup"
	"github.com/onecab/onecab/internal/config"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/server/node"
)

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = config.ReadText(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

func TestInitWritesSettingsThatPassTheCheck(t *testing.T) {
	dir := t.TempDir()
	_, err := setup.Init(dir, []string{"a=a.example.com", "b=192.0.2.1:9000", "c=::1", "d=[::1]"})
	require.NoError(t, err)
	for region, listen := range map[string]string{"a": ":7100", "b": ":9000", "c": "[::1]:7100", "d": "[::1]:7110"} {
		c, err := config.Load(filepath.Join(dir, region, "node.yaml"))
		require.NoError(t, err)
		require.NoError(t, node.Check(c))
		require.Equal(t, listen, c.Listen.GRPC)
	}
	for _, name := range []string{"ca.key", "signing.key", "cluster.json", "a/tls.key", "a/peer.token"} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Zero(t, info.Mode()&0o077, name)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	dir := t.TempDir()
	_, err := setup.Init(dir, nil)
	require.NoError(t, err)
	before := contents(t, dir)
	_, err = setup.Init(dir, []string{"a=localhost"})
	require.ErrorContains(t, err, "overwrites nothing")
	for region, problem := range map[string]string{"eu-west-1=h": "listed twice", "../a=h": "lower-case", "a": "NAME=HOST", "a=https://h": "NAME=HOST", "a=h:65535": "HOST:PORT"} {
		_, err = setup.Add(dir, []string{"good=localhost", region})
		require.ErrorContains(t, err, problem)
	}
	require.Equal(t, before, contents(t, dir))
}

func TestAddKeepsWhatIsThere(t *testing.T) {
	dir := t.TempDir()
	_, err := setup.Init(dir, nil)
	require.NoError(t, err)
	path := filepath.Join(dir, "topology.yaml")
	before := contents(t, dir)
	require.NoError(t, os.WriteFile(path, []byte(before["topology.yaml"]+" # a remark\n"), 0o600))

	_, err = setup.Add(dir, []string{"sa-east-1=localhost"})
	require.NoError(t, err)
	after := contents(t, dir)
	require.Contains(t, after["topology.yaml"], "# a remark")
	require.Contains(t, after["cluster.json"], "sa-east-1")
	delete(before, "topology.yaml")
	delete(before, "cluster.json")
	require.Subset(t, after, before)
	grown, err := topology.Load(path)
	require.NoError(t, err)
	require.EqualValues(t, 4, grown.Region("sa-east-1").Number)
	require.True(t, grown.City("test-sa-east-1").Test)
}
