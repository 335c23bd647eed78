//go:build deploy

package deploy_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type service struct {
	Command     []string
	Environment map[string]string
	Networks    map[string]any
	Volumes     []struct{ Source, Target string }
	Ports       []struct {
		HostIP string `yaml:"host_ip"`
		Target int
	}
}

func (s service) container(t *testing.T) container {
	c := container{s.Command, s.Environment, map[string]string{}}
	for _, v := range s.Volumes {
		c.mount(t, v.Source, v.Target)
	}
	for path := range c.files {
		assert.NotContains(t, []string{"ca.key", "signing.key"}, filepath.Base(path), "no container needs that key")
	}
	return c
}

// renderCompose sets a copy of deploy/compose up as docs/deploy.md says.
func renderCompose(t *testing.T, binary string) map[string]service {
	dir := t.TempDir()
	run(t, "cp", "-R", repository+"deploy/compose", repository+"deploy/prometheus", dir)
	require.NoError(t, os.RemoveAll(dir+"/compose/site")) // a developer's own
	setUp := exec.Command(dir + "/compose/init")
	setUp.Env = append(setUp.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	output(t, setUp)
	var project struct{ Services map[string]service }
	decode(t, run(t, "docker-compose", "--file", dir+"/compose/compose.yaml", "--profile", "cli", "config"), &project)
	return project.Services
}

func testCompose(t *testing.T, binary string) {
	services, nodes := renderCompose(t, binary), map[string]container{}
	for name, s := range services {
		for _, port := range s.Ports {
			assert.Equal(t, "127.0.0.1", port.HostIP, name)
		}
	}
	for _, region := range regions {
		node := services[region]
		nodes[region] = node.container(t)
		store := func(variable string) service {
			address, err := url.Parse(node.Environment[variable])
			require.NoError(t, err)
			s := services[address.Hostname()]
			assert.Equal(t, map[string]any{region: nil}, s.Networks, "%s must be %s's own", address.Hostname(), region)
			return s
		}
		assert.Contains(t, node.Networks, region)
		assert.Contains(t, node.Environment["ONECAB_POSTGRES_URL"], ":"+store("ONECAB_POSTGRES_URL").Environment["POSTGRES_PASSWORD"]+"@")
		assert.Contains(t, strings.Join(store("ONECAB_REDIS_URL").Command, " "), "--maxmemory-policy noeviction")
	}

	m := startNodes(t, binary, nodes)
	m.book(t, services["cli"].container(t))
	scrapes := services["prometheus"].container(t).files["/etc/prometheus/prometheus.yml"]
	for _, region := range regions {
		for _, port := range services[region].Ports {
			m.address(t, region, port.Target)
		}
		targets := captures(`\["(.*)"\], labels: \{region: `+region, scrapes)
		require.Len(t, targets, 1, region)
		assert.Contains(t, get(t, m.loopback[targets[0]]+"/metrics"), "onecab_open_conflicts")
	}
}
