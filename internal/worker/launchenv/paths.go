package launchenv

import (
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nmd/nmd/internal/wire/hadoop/pb"
)

// digestBytes of SHA-256 keep a token short, and leave no way to find another path with the same digest.
const digestBytes = 16

// Paths is a set of paths on a node, as their digests one after the other.
type Paths []byte

// PathsOf returns those that a node opens for a launch context: its local files and its secrets.
func PathsOf(launch *pb.LaunchContext) (paths Paths) {
	for _, named := range launch.GetResources() {
		from := named.GetResource().GetUrl()
		if scheme := from.GetScheme(); scheme == "" || strings.EqualFold(scheme, "file") {
			paths = append(paths, digestOf(filepath.Clean(from.GetFile()))...)
		}
	}
	// A node refuses a context that is malformed.
	if _, direct, err := Read(launch); err == nil && direct != nil {
		for _, secret := range direct.Extras.Secrets {
			paths = append(paths, digestOf(secret.Path)...)
		}
	}
	return paths
}

// Has takes a path exactly as it will be opened. Another spelling could lead elsewhere, through a symlink.
func (p Paths) Has(path string) bool {
	wanted := digestOf(path)
	for digest := range slices.Chunk([]byte(p), digestBytes) {
		if slices.Equal(digest, wanted) {
			return true
		}
	}
	return false
}

func digestOf(path string) []byte {
	sum := sha256.Sum256([]byte(path))
	return sum[:digestBytes]
}
