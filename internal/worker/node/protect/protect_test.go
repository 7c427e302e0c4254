package protect

import (
	"maps"
	"os"
	"testing"

	"github.com/nmd/nmd/isolation"
)

func TestBothVersionsGiveTheSameCounts(t *testing.T) {
	want := map[Device]Counts{{254, 0}: {8192, 4096, 2, 1}, {8, 16}: {0, 512, 0, 1}}
	v1 := parseV1("254:0 Read 8192\n254:0 Write 4096\n254:0 Total 12288\n8:16 Read 0\n8:16 Write 512\nTotal 12800\n",
		"254:0 Read 2\n254:0 Write 1\n254:0 Sync 3\n8:16 Write 1\nTotal 4\n")
	v2 := parseV2("254:0 rbytes=8192 wbytes=4096 rios=2 wios=1 dbytes=0 dios=0 cost.usage=7\n253:1 \n8:16 rbytes=0 wbytes=512 rios=0 wios=1\n")
	if !maps.Equal(v1, want) || !maps.Equal(v2, want) {
		t.Errorf("got %v and %v", v1, v2)
	}
}

func TestCountingLeavesAContainersOwnThrottleAlone(t *testing.T) {
	dir := t.TempDir()
	reads, writes := dir+"/blkio.throttle.read_iops_device", dir+"/blkio.throttle.write_iops_device"
	for path, rules := range map[string]string{reads: "8:16 70\n8:0 50\n", writes: "8:16 70\n18:0 50\n"} {
		if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := StartCounting(isolation.Cgroup{V1: map[string]string{"blkio": dir}}, Device{8, 0}); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{reads: "8:16 70\n8:0 50\n", writes: "8:0 1000000000"} {
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
}
