package embedded

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPostgresIsDownloadedOnceWhenNotInstalled(t *testing.T) {
	installed, err := findInstalled(t.Context(), must(accountFor("")), anyMajor)
	require.NoError(t, err)
	jar := releaseOf(t, installed)
	d, repository := mockDownloader(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, ".jar") {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(jar)
	})

	_, err = StartInstalledPostgres(t.Context(), t.TempDir())
	require.ErrorIs(t, err, ErrNotInstalled)

	p := start(t, t.TempDir(), d.findOrDownload)
	assert.Contains(t, p.Description, d.cache)
	assert.Equal(t, "trips", query(t, database(t, p, "trips"), "SELECT current_database()"))

	repository.Close()
	_, err = d.findOrDownload(t.Context(), account{}, anyMajor)
	assert.NoError(t, err)
}

func TestAFailedDownloadSaysWhatToDoAndLeavesNothing(t *testing.T) {
	d, _ := mockDownloader(t, http.NotFound)
	_, err := d.findOrDownload(t.Context(), account{}, "16")
	assert.ErrorContains(t, err, "PostgreSQL 16 is not installed")
	assert.ErrorContains(t, err, "failed, so install it")
	assert.Empty(t, must(os.ReadDir(d.cache)))
}

// mockDownloader leaves a local repository as the only source of binaries.
func mockDownloader(t *testing.T, handler http.HandlerFunc) (downloader, *httptest.Server) {
	hideInstalled(t)
	repository := httptest.NewServer(handler)
	t.Cleanup(repository.Close)
	cache := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(cache), 0o755)) // for the server's account
	t.Setenv("TMPDIR", t.TempDir())                          // where the library abandons its log
	return downloader{cache: cache, config: embeddedpostgres.DefaultConfig().BinaryRepositoryURL(repository.URL)}, repository
}

// releaseOf packs links to bin the way releases are packed: tar in xz in a jar.
func releaseOf(t *testing.T, bin binaries) []byte {
	var tarball, jar bytes.Buffer
	links := tar.NewWriter(&tarball)
	for _, program := range []string{"initdb", "postgres"} {
		require.NoError(t, links.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + program, Linkname: bin.path(program)}))
	}
	require.NoError(t, links.Close())
	archive := zip.NewWriter(&jar)
	must(must(archive.Create("postgres.txz")).Write(storeAsXZ(tarball.Bytes())))
	require.NoError(t, archive.Close())
	return jar.Bytes()
}

// storeAsXZ frames up to 64 KiB as an xz stream, uncompressed. The standard
// library has no xz.
func storeAsXZ(data []byte) []byte {
	le := binary.LittleEndian
	crc := func(b []byte) []byte { return le.AppendUint32(nil, crc32.ChecksumIEEE(b)) }
	pad := func(b []byte) []byte { return append(b, make([]byte, -len(b)&3)...) }

	flags, header := []byte{0, 0}, []byte{2, 0, 0x21, 1, 0, 0, 0, 0} // no checksum; one LZMA2 filter
	chunk := binary.BigEndian.AppendUint16([]byte{1}, uint16(len(data)-1))
	block := slices.Concat(header, crc(header), chunk, data, []byte{0})
	index := pad(binary.AppendUvarint(binary.AppendUvarint([]byte{0, 1}, uint64(len(block))), uint64(len(data))))
	footer := append(le.AppendUint32(nil, uint32(len(index)/4)), flags...)
	return slices.Concat([]byte("\xfd7zXZ\x00"), flags, crc(flags), pad(block), index, crc(index), crc(footer), footer, []byte("YZ"))
}
