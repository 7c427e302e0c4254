package main

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var repository = os.DirFS("../..")

// testsIn returns the source of a directory's test files.
func testsIn(t *testing.T, dir string) (source string) {
	t.Helper()
	files, err := fs.Glob(repository, path.Join(dir, "*_test.go"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		text, err := fs.ReadFile(repository, file)
		if err != nil {
			t.Fatal(err)
		}
		source += string(text)
	}
	return source
}

// go test would pass over a name that no test has any more.
func TestSuitesNameOnlyWhatExists(t *testing.T) {
	for _, s := range suites {
		for _, folder := range s.folders {
			if _, err := fs.Stat(repository, folder); err != nil {
				t.Errorf("%s: %v", s.name, err)
			}
		}
		for _, step := range s.steps {
			source := testsIn(t, step.packages[0])
			for _, name := range step.tests {
				if !strings.Contains(source, "func "+name+"(") {
					t.Errorf("%s: %s has no %s", s.name, step.packages[0], name)
				}
			}
		}
	}
}

func TestEveryPackageThatTheGateLeavesOutIsInASuite(t *testing.T) {
	var inSuites []string
	for _, s := range suites {
		for _, step := range s.steps {
			if step.named && step.tests == nil {
				inSuites = append(inSuites, step.packages...)
			}
		}
	}
	tagged, found := regexp.MustCompile(`(?m)^//go:build `), 0
	err := fs.WalkDir(repository, ".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !tagged.MatchString(testsIn(t, dir)) {
			return err
		}
		found++
		if !slices.Contains(inSuites, "./"+dir) {
			t.Errorf("no suite runs all of %s", dir)
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Errorf("found %d such packages: %v", found, err)
	}
}

func TestManualListsEverySuite(t *testing.T) {
	page, err := fs.ReadFile(repository, "docs/testing.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range suites[1:] {
		if !strings.Contains(string(page), "| `"+s.name+"` |") {
			t.Errorf("docs/testing.md has no row for %s", s.name)
		}
	}
}

func TestCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"":                        "",
		"--strict":                "strict ",
		"guest soak -run soak -v": "guest soak -run soak -v",
		"--full":                  "there is no option --full",
		"quests":                  `there is no suite "quests"`,
	} {
		o, err := parse(strings.Fields(line))
		got := ""
		if o.strict {
			got = "strict "
		}
		for _, s := range o.suites {
			got += s.name + " "
		}
		got += strings.Join(o.testFlags, " ")
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", line, got, want)
		}
	}
}
