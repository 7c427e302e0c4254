package localize

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nmd/nmd/internal/host/users"
)

func TestWildcardLinksEachEntryIntoTheWorkDirectory(t *testing.T) {
	jars, work, wildcard := t.TempDir(), t.TempDir(), Resource{Name: "libjars/*"}
	err := errors.Join(os.WriteFile(jars+"/a.jar", []byte("a"), 0o600), os.WriteFile(jars+"/job.jar", []byte("b"), 0o600),
		os.WriteFile(work+"/job.jar", []byte("own"), 0o600), Request{WorkDir: work}.link(wildcard, jars))
	names, _ := filepath.Glob(work + "/*")
	a, _ := os.ReadFile(work + "/a.jar")
	own, _ := os.ReadFile(work + "/job.jar")
	if err != nil || len(names) != 2 || string(a) != "a" || string(own) != "own" {
		t.Errorf("the work directory has %v, with %q and %q: %v", names, a, own, err)
	}
	if err := (Request{WorkDir: work}).link(wildcard, jars+"/a.jar"); err == nil || !strings.Contains(err.Error(), "must be a directory") {
		t.Errorf("a file gave %v", err)
	}
}

func TestRootReadsOnlyTheLocalPathsThatItHasNamed(t *testing.T) {
	o := Request{Reader: users.Account{Name: "root"}, IsNamed: func(path string) bool { return path == "/named" }}
	o.App.RunAs = users.Account{Name: "job", UID: 777}
	for source, want := range map[Source]string{
		{Path: "/named"}: "root",
		{Path: "/other"}: "job",
		{Path: "/named", URL: "http://localhost/named"}: "job",
	} {
		if got := o.readerOf(source).Name; got != want {
			t.Errorf("%s is read as %s, want %s", source, got, want)
		}
	}
}
