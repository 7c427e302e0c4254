package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// summaryOf gives a test file to the real go test, and returns what the runner makes of it.
func summaryOf(t *testing.T, strict bool, tests string, flags ...string) (summary string, passed bool) {
	t.Helper()
	dir := t.TempDir()
	source := "package sample\n\nimport (\n\"os\"\n\"testing\"\n)\n\nvar _ = os.Exit\n\nfunc TestSound(*testing.T) {}\n" + tests
	for name, contents := range map[string]string{"go.mod": "module sample\n\ngo 1.26\n", "sample_test.go": source} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	r := newReport("sample", io.Discard)
	r.strict = strict
	if err := runStep(step{packages: []string{"."}}, options{testFlags: flags}, r); err != nil {
		r.fail("go test", err.Error())
	}
	r.finish(0)
	var out strings.Builder
	passed = summarize(&out, []*report{r})
	return out.String(), passed
}

func TestOnlyARunInWhichAllIsWellPasses(t *testing.T) {
	const skips = `func TestOuter(t *testing.T) { t.Run("inner", func(t *testing.T) { t.Skip("needs a moon") }) }`
	for name, c := range map[string]struct {
		tests          string
		flags          []string
		strict, passes bool
		says           string
	}{
		"a sound test":        {strict: true, passes: true, says: "1 passed, 0 failed, 0 skipped"},
		"a skip":              {tests: skips, passes: true, says: "needs a moon:\n  sample TestOuter/inner\n"},
		"a skip, when strict": {tests: skips, strict: true, says: "2 passed, 0 failed, 1 skipped"},
		"a failure":           {tests: `func TestBad(t *testing.T) { t.Run("inner", func(t *testing.T) { t.Error("why") }) }`, says: "TestBad/inner\n  sample_test.go:11: why\n\nFAIL"},
		"an exit":             {tests: `func TestGone(*testing.T) { os.Exit(3) }`, says: "TestGone\n"},
		"a failure of main":   {tests: `func TestMain(m *testing.M) { m.Run(); println("FAIL: a race"); os.Exit(1) }`, says: "FAIL: a race"},
		"no compiling":        {tests: `func {`, says: "0 passed, 1 failed"},
		"no test":             {flags: []string{"-run", "Absent"}, says: "no test ran"},
	} {
		if summary, passed := summaryOf(t, c.strict, c.tests, c.flags...); passed != c.passes || !strings.Contains(summary, c.says) {
			t.Errorf("%s: passed is %t, and want %q in:\n%s", name, passed, c.says, summary)
		}
	}
}
