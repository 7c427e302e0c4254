//go:build suite

package executors

import (
	"os/exec"
	"regexp"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/testenv"
)

// smallImage holds a few of this machine's programs, /bin/workload and /greeting.
func smallImage(s *harness.Sandbox) v1.Image {
	s.Helper()
	testenv.NeedPrograms(s.T, "crun")
	s.Write("tree/greeting", "from the image\n")
	programs := []string{"/bin/sh", "/bin/sleep", "/bin/cat", "/usr/bin/id"}
	// An nmd that detects races needs libraries too.
	needs, _ := exec.Command("ldd", append(programs, harness.Nmd)...).Output()
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(needs, -1) {
		programs = append(programs, string(library[1]))
	}
	s.Shell(`install -D "$1" tree/bin/workload; shift; for file; do install -D "$file" "tree$file"; done; tar -C tree -cf layer.tar .`, append([]string{harness.Workload}, programs...)...)
	layer, err := tarball.LayerFromFile(s.Path("layer.tar"))
	s.Must(err)
	image, err := mutate.AppendLayers(empty.Image, layer)
	s.Must(err)
	image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/bin:/usr/bin", "ORIGIN=image"}})
	s.Must(err)
	return image
}

func writeLayout(s *harness.Sandbox, dir string, image v1.Image) string {
	s.Helper()
	written, err := layout.Write(s.Path(dir), empty.Index)
	s.Must(err)
	s.Must(written.AppendImage(image))
	s.Shell(`chmod -R a+rX "$1"`, dir)
	return s.Path(dir)
}
