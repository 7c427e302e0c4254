package guest

import (
	"fmt"
	"io"
	"net"
	"time"
)

const (
	// longestSilence is twice as long as a test waits for anything.
	longestSilence = 4 * time.Minute
	// panicTime is how long the kernel gets to print its stack.
	panicTime = 20 * time.Second
)

// A watchdog passes on a guest's output, and ends a guest that has none. The kernel's own watchdog needs interrupts,
// and misses CPUs that are stuck with those turned off.
type watchdog struct {
	output io.Writer
	timer  *time.Timer
}

func newWatchdog(output io.Writer, monitor string, kill func()) watchdog {
	return watchdog{output, time.AfterFunc(longestSilence, func() {
		defer kill()
		fmt.Fprintln(output, "the guest has printed nothing for", longestSilence)
		conn, err := net.Dial("unix", monitor)
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintln(conn, "nmi")
		time.Sleep(panicTime)
	})}
}

func (w watchdog) Write(data []byte) (int, error) {
	w.timer.Reset(longestSilence)
	return w.output.Write(data)
}
