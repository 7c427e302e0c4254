//go:build suite

package engines

import (
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/e2e/harness/jvm"
	"github.com/nmd/nmd/internal/testenv/hadooppeer"
)

func TestDistributedShellRunsWithItsOptions(t *testing.T) {
	h := jvm.NewHadoop(t)
	const sample = "yarn-applications-distributedshell"
	jar, err := hadooppeer.Sample(sample)
	h.Must(err)
	h.Write("hadoop/capacity-scheduler.xml", harness.Site(harness.CapacityRoot+"queues", "default,etl",
		harness.CapacityRoot+"default.capacity", "10", harness.CapacityRoot+"etl.capacity", "90"))
	h.Set("yarn.cluster.max-application-priority", "5", "yarn.scheduler.minimum-allocation-mb", "128")
	h.HDFS()
	h.SharedDev()
	nobody, marks := h.Nobody(), h.SharedDir("marks")
	shell := func(options string, more ...string) *harness.Process {
		args := strings.Fields("-jar " + jar + " -queue etl -master_memory 256 -master_vcores 1 " + options)
		return h.Jar(&nobody, sample, append(args, more...)...)
	}

	// Each container fails once, so the job succeeds only if the node starts both again.
	script := h.Write("task.sh", `[ -e `+marks+`/$CONTAINER_ID ] || { touch `+marks+`/$CONTAINER_ID; exit 7; }
echo "$1 $COLOUR $(cat words) $YARN_SHELL_ID" >`+marks+`/result-$YARN_SHELL_ID`)
	job := shell("-appname options -priority 3 -application_tags a,b -num_containers 2 -shell_cmd_priority 1"+
		" -container_resources memory-mb=128,vcores=1 -shell_args first -shell_env COLOUR=red"+
		" -keep_containers_across_application_attempts -attempt_failures_validity_interval 60000"+
		" -container_retry_policy 2 -container_retry_error_codes 7 -container_max_retries 1 -container_retry_interval 10",
		"-shell_script", script, "-localize_files", h.Write("words", "soft")).Exits(0)
	h.Equal(h.Read("marks/result-1")+h.Read("marks/result-2"), "first red soft 1\nfirst red soft 2\n")
	h.Contains(h.Yarn(&nobody, "application", "-status", jvm.SubmittedApp(job)).Output(),
		"Application-Name : options", "Queue : root.etl", "Application Priority : 3", "Final-State : SUCCEEDED")

	job = shell("-container_type OPPORTUNISTIC -container_memory 128 -shell_command false").Exits(2)
	h.Nmd("app", "wait", jvm.SubmittedApp(job)).Wait() // Its client does not wait for its master to exit.
	h.Contains(h.Status(jvm.SubmittedApp(job)).Diagnostics, "failed = 1")
	h.IsIdle()
}
