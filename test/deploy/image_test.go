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

// TestImage builds the binary as the Dockerfile does, and runs it as Compose and
// the chart would.
func TestImage(t *testing.T) {
	t.Parallel()
	dockerfile := strings.ReplaceAll(read(t, repository, "deploy/Dockerfile"), "\\\n", "")
	assert.Regexp(t, `(?m)^USER [1-9]\d*:`, dockerfile)
	assert.Equal(t, captures(`(?m)^go (\d+\.\d+)`, read(t, repository, "go.mod")), captures(`FROM golang:(\S+)`, dockerfile))

	context := t.TempDir()
	for _, allowed := range captures(`(?m)^!(.+)`, read(t, repository, ".dockerignore")) {
		run(t, "cp", "-R", repository+allowed, context)
	}
	commands := captures(`(?m)^RUN (.*go build.*)`, dockerfile)
	require.Len(t, commands, 1)
	build := exec.Command("sh", "-c", commands[0])
	build.Dir, build.Env = context, append(build.Environ(), "VERSION=v1.2.3")
	output(t, build)
	binary := filepath.Join(context, "onecab")
	assert.Contains(t, run(t, binary, "version"), "v1.2.3")
	assert.Contains(t, run(t, "go", "version", "-m", binary), "CGO_ENABLED=0", "the image has no C library")

	t.Run("Compose", func(t *testing.T) { testCompose(t, binary) })
	t.Run("Helm", func(t *testing.T) { testHelm(t, binary) })
}
