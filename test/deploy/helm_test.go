//go:build deploy

package deploy_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const chart = repository + "deploy/helm/onecab"

// manifest is the fields of any kind that the tests read.
type manifest struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Selector map[string]any
		Ports    []struct {
			Port       int
			TargetPort string `yaml:"targetPort"`
		}
		Template pod
	}
}

type pod struct {
	Metadata struct{ Labels, Annotations map[string]string }
	Spec     struct {
		Containers []struct {
			Args  []string
			Env   []struct{ Name, Value string }
			Ports []struct {
				Name   string
				Number int `yaml:"containerPort"`
			}
			Mounts []struct {
				Name string
				Path string `yaml:"mountPath"`
			} `yaml:"volumeMounts"`
			Startup   probe `yaml:"startupProbe"`
			Liveness  probe `yaml:"livenessProbe"`
			Readiness probe `yaml:"readinessProbe"`
		}
		Volumes []struct {
			Name      string
			ConfigMap struct{ Name string } `yaml:"configMap"`
			Secret    struct {
				Name string `yaml:"secretName"`
			}
		}
	}
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

// release is the manifests of a rendered chart, by KIND/NAME.
type release map[string]manifest

func helmTemplate(args ...string) *exec.Cmd {
	return exec.Command("helm", append([]string{"template", "onecab", chart,
		"--set", "region=" + regions[0] + ",image.name=onecab:v1", "--set-file", "topology=" + repository + "regions/topology.yaml"}, args...)...)
}

func kubecheck(manifests string) *exec.Cmd {
	cmd := exec.Command("kubecheck")
	cmd.Stdin = strings.NewReader(manifests)
	return cmd
}

// render requires that Kubernetes's types take what the chart gives.
func render(t *testing.T, args ...string) release {
	text, r := output(t, helmTemplate(args...)), release{}
	output(t, kubecheck(text))
	for document := range strings.SplitSeq(text, "\n---\n") {
		var m manifest
		decode(t, document, &m)
		r[m.Kind+"/"+m.Metadata.Name] = m
	}
	return r
}

func (r release) pod() pod { return r["Deployment/onecab"].Spec.Template }

// container takes the pod's files from the release's ConfigMaps, and from the
// ConfigMaps and Secrets that an operator made, by name.
func (r release) container(made map[string]map[string]string) container {
	spec, volumes := r.pod().Spec, map[string]map[string]string{}
	for _, v := range spec.Volumes {
		if volumes[v.Name] = r["ConfigMap/"+v.ConfigMap.Name].Data; volumes[v.Name] == nil {
			volumes[v.Name] = made[v.ConfigMap.Name+v.Secret.Name]
		}
	}
	c := container{spec.Containers[0].Args, map[string]string{}, map[string]string{}}
	for _, variable := range spec.Containers[0].Env {
		c.env[variable.Name] = strings.ReplaceAll(variable.Value, "$(MEMORY_LIMIT_MIB)", "4096") // as the kubelet does
	}
	for _, mount := range spec.Containers[0].Mounts {
		for name, text := range volumes[mount.Name] {
			c.files[mount.Path+"/"+name] = text
		}
	}
	return c
}

// fromFiles is the data that kubectl create --from-file makes.
func fromFiles(t *testing.T, dir string, patterns ...string) map[string]string {
	data := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join(dir, pattern))
		require.NoError(t, err)
		for _, path := range paths {
			data[filepath.Base(path)] = read(t, path)
		}
	}
	return data
}

func testHelm(t *testing.T, binary string) {
	site, releases, nodes := t.TempDir(), map[string]release{}, map[string]container{}
	setUp := []string{"init", site}
	for _, region := range regions {
		setUp = append(setUp, "--region", region+"="+region)
	}
	run(t, binary, setUp...)
	for _, region := range regions {
		releases[region] = render(t, "--set", "region="+region, "--set-file", "topology="+site+"/topology.yaml")
		nodes[region] = releases[region].container(map[string]map[string]string{
			"onecab-boundaries":  fromFiles(t, site, "boundaries/*"),
			"onecab-credentials": fromFiles(t, site, region+"/tls.*", region+"/peer.token", "ca.pem", "signing.pub"),
		})
	}

	m := startNodes(t, binary, nodes)
	cli := container{env: map[string]string{"ONECAB_CLUSTER": "/site/cluster.json"}, files: map[string]string{}}
	cli.mount(t, site, "/site")
	m.book(t, cli)

	region := regions[0]
	node, addresses := releases[region].pod().Spec.Containers[0], map[string]string{}
	for _, port := range node.Ports {
		addresses[port.Name] = m.address(t, region, port.Number)
	}
	for _, p := range []probe{node.Startup, node.Liveness, node.Readiness} {
		get(t, addresses[p.Get.Port]+p.Get.Path)
	}
	for _, name := range []string{"Service/onecab", "Service/onecab-headless"} {
		ports := releases[region][name].Spec.Ports
		require.NotEmpty(t, ports, name)
		for _, port := range ports {
			assert.Equal(t, m.address(t, region, port.Port), addresses[port.TargetPort], name)
		}
	}
}

func TestChartSelectsItsPods(t *testing.T) {
	t.Parallel()
	r := render(t)
	selector := r["Service/onecab"].Spec.Selector
	require.NotEmpty(t, selector)
	assert.Subset(t, r.pod().Metadata.Labels, selector)
	assert.Equal(t, selector, r["Service/onecab-headless"].Spec.Selector)
	assert.Equal(t, selector, r["Deployment/onecab"].Spec.Selector["matchLabels"])
	assert.Equal(t, selector, r["PodDisruptionBudget/onecab"].Spec.Selector["matchLabels"])
}

func TestChartTakesEveryValue(t *testing.T) {
	t.Parallel()
	plain, full := render(t), render(t, "--values", "testdata/values.yaml")
	c := full.container(nil)
	for _, setting := range []string{"drain_delay: 30s", "log_retention: 48h", "credentials/next.pub", "peer_token_file: credentials/peer.token"} {
		assert.Contains(t, c.files["/etc/onecab/node.yaml"], setting)
	}
	assert.Equal(t, "4096000000", plain.container(nil).env["GOMEMLIMIT"])
	assert.Equal(t, "800MiB", c.env["GOMEMLIMIT"])
	assert.NotEqual(t, plain.pod().Metadata.Annotations["checksum/config"], full.pod().Metadata.Annotations["checksum/config"],
		"new settings must replace the pods")
}

func TestChartRefusesMistakes(t *testing.T) {
	t.Parallel()
	for _, mistake := range []string{"region=", "image.name=", "replica=2", "drainDelaySeconds=10s", "settings.listen.grpc=:1", "service.type=Public"} {
		out, err := helmTemplate("--set", mistake).CombinedOutput()
		assert.Error(t, err, mistake)
		assert.Contains(t, string(out), "schema", mistake)
	}
	// The chart passes some values through; Kubernetes's types are what refuse those.
	out, err := kubecheck(output(t, helmTemplate("--set", "resources.limit.cpu=1"))).CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "resources.limit")
}
