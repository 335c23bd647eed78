// Package setup writes the files of a deployment: its topology, keys and
// certificates, and a folder for each region.
package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"github.com/onecab/onecab/internal/config/cluster"
	"github.com/onecab/onecab/internal/config/topology"
	"github.com/onecab/onecab/internal/trust/auth"
)

const (
	topologyFile  = "topology.yaml"
	authorityFile = "ca.pem"
	authorityKey  = "ca.key"
	signingKey    = "signing.key"
	publicKey     = "signing.pub"
)

// deployment is a directory that is being changed.
type deployment struct {
	*draft
	authority  pair
	signingKey []byte
	cluster    cluster.File
	topology   *topology.Topology
}

// Init writes a new deployment, and returns the paths of its files. Each region is
// given as NAME=HOST or NAME=HOST:PORT; none means the default ones, on loopback.
func Init(dir string, regions []string) ([]string, error) {
	d := &deployment{draft: newDraft(dir), topology: &topology.Topology{}}
	d.cluster = cluster.File{Regions: map[string]cluster.Region{}, CAFile: authorityFile}
	if len(regions) == 0 {
		defaults, err := topology.Load("")
		if err != nil {
			return nil, err
		}
		for _, r := range defaults.Regions {
			regions = append(regions, r.Name+"=127.0.0.1")
		}
	}
	private, publicHalf, keyErr := auth.NewKey()
	authority, authorityErr := newAuthority()
	d.signingKey, d.authority = private, authority
	if err := errors.Join(keyErr, authorityErr, d.issueTokens()); err != nil {
		return nil, err
	}
	d.create(signingKey, secret, private)
	d.create(publicKey, public, publicHalf)
	d.create(authorityKey, secret, authority.key)
	d.create(authorityFile, public, authority.certificate)
	d.create(topologyFile, public, []byte(emptyTopology))
	d.create(cluster.FileName, secret, nil)
	return d.grow(regions)
}

// Add is Init for more regions of a deployment that exists. Of its files, only the
// topology and the cluster file change.
func Add(dir string, regions []string) ([]string, error) {
	d, err := open(dir)
	if err != nil {
		return nil, err
	}
	return d.grow(regions)
}

// Renew replaces the regions' certificates and tokens, and the cluster file's tokens,
// with new ones from the deployment's present keys.
func Renew(dir string) ([]string, error) {
	d, err := open(dir)
	if err != nil {
		return nil, err
	}
	for _, r := range d.topology.Regions {
		if err := d.issueCredentials(r, d.update); err != nil {
			return nil, err
		}
	}
	if err := d.issueTokens(); err != nil {
		return nil, err
	}
	return d.finish()
}

func open(dir string) (*deployment, error) {
	d := &deployment{draft: newDraft(dir)}
	var errs [5]error
	d.signingKey, errs[0] = d.read(d.path(signingKey))
	d.authority.key, errs[1] = d.read(d.path(authorityKey))
	d.authority.certificate, errs[2] = d.read(d.path(authorityFile))
	d.cluster, errs[3] = cluster.ReadFile(d.path(cluster.FileName))
	d.topology, errs[4] = topology.Load(d.path(topologyFile))
	if d.cluster.Regions == nil {
		d.cluster.Regions = map[string]cluster.Region{}
	}
	return d, errors.Join(errs[:]...)
}

func (d *deployment) grow(regions []string) ([]string, error) {
	for _, region := range regions {
		if err := d.addRegion(region); err != nil {
			return nil, fmt.Errorf("region %s: %w", region, err)
		}
	}
	return d.finish()
}

func (d *deployment) finish() ([]string, error) {
	data, err := json.MarshalIndent(d.cluster, "", "  ")
	if err != nil {
		return nil, err
	}
	d.update(cluster.FileName, secret, append(data, '\n'))
	return d.write()
}

func (d *deployment) token(role auth.Role, subject string) (string, error) {
	return auth.SignWith(d.signingKey, auth.Identity{Subject: subject, Role: role, Expires: time.Now().Add(Life)})
}

func (d *deployment) issueTokens() error {
	backend, backendErr := d.token(auth.Backend, "init-backend")
	admin, adminErr := d.token(auth.Admin, "init-admin")
	d.cluster.Tokens = cluster.Tokens{Backend: backend, Admin: admin}
	return cmp.Or(backendErr, adminErr)
}

func (d *deployment) issueCredentials(r topology.Region, put func(string, fs.FileMode, []byte)) error {
	grpcHost, _, _ := net.SplitHostPort(r.GRPC)
	web, _ := url.Parse(r.HTTP) // the topology has checked both
	issued, certificateErr := d.authority.issue(r.Name, grpcHost, web.Hostname())
	token, tokenErr := d.token(auth.Peer, r.Name)
	put(filepath.Join(r.Name, "tls.crt"), public, issued.certificate)
	put(filepath.Join(r.Name, "tls.key"), secret, issued.key)
	put(filepath.Join(r.Name, "peer.token"), secret, []byte(token+"\n"))
	return errors.Join(certificateErr, tokenErr)
}
