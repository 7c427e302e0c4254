package launchenv

import (
	"testing"

	"github.com/nmd/nmd/internal/wire/hadoop/pb"
)

func TestPathsAreThoseThatANodeOpens(t *testing.T) {
	extras := Extras{Secrets: []Secret{{Name: "key", Path: "/etc/key"}}}
	launch := Direct{Args: [][]byte{[]byte("true")}, Extras: extras}.LaunchContext(map[string]string{})
	for scheme, path := range map[string]string{"": "/a", "FILE": "/b//c/", "hdfs": "/d", "http": "/e"} {
		resource := &pb.LocalResource{Url: &pb.Url{Scheme: &scheme, File: &path}}
		launch.Resources = append(launch.Resources, &pb.LaunchContext_NamedResource{Resource: resource})
	}
	paths := PathsOf(launch)
	for path, want := range map[string]bool{
		"/etc/key": true, "/a": true, "/b/c": true,
		"/d": false, "/e": false, "/b": false, "/a/x": false, "/tmp/link/../../etc/key": false, "": false,
	} {
		if paths.Has(path) != want {
			t.Errorf("has %q: got %t", path, !want)
		}
	}
}
