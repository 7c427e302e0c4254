//go:build suite

package console

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/chromedp/chromedp"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/testenv"
)

// browser is a tab of headless Chromium on one host of a fleet, so it can reach nothing else.
type browser struct {
	*harness.Sandbox
	tab context.Context
}

func openBrowser(h *harness.Host) browser {
	s := h.Network.Sandbox
	s.Helper()
	testenv.NeedPrograms(s.T, "chromium")
	nsenter, err := exec.LookPath("nsenter")
	s.Must(err)
	// The kernel reports the carrier up to a second late, and Chromium drops its requests on that news.
	s.Becomes(func() string { return s.Shell("nsenter -n -t $1 ip link show eth0", h.PID) }, "state UP")
	home := s.Path("browser-" + h.IP)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.IgnoreCertErrors,
		chromedp.Flag("no-proxy-server", true), chromedp.WindowSize(1240, 700), chromedp.UserDataDir(home), chromedp.StartTimeout(harness.Patience),
		chromedp.ModifyCmdFunc(func(command *exec.Cmd) {
			command.Path, command.Args = nsenter, append([]string{"nsenter", "-n", "-t", h.PID, "env", "HOME=" + home}, command.Args...)
			command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		}))
	bounded, stop := context.WithTimeout(context.Background(), 3*harness.Patience)
	allocator, release := chromedp.NewExecAllocator(bounded, options...)
	tab, _ := chromedp.NewContext(allocator)
	s.Cleanup(func() {
		_ = chromedp.Cancel(tab)
		release()
		stop()
	})
	return browser{s, tab}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.Must(chromedp.Do(b.tab, steps...))
}

func (b browser) open(url string) {
	b.Helper()
	b.do(chromedp.Navigate(url))
}

// evaluate gives an error as its text, since a page may be on its way.
func (b browser) evaluate(script string) string {
	text, err := chromedp.Run(b.tab, chromedp.Evaluate[string]("String("+script+")"))
	if err != nil {
		return err.Error()
	}
	return text
}

func (b browser) shows(texts ...string) {
	b.Helper()
	for _, text := range texts {
		b.Becomes(func() string { return b.evaluate("document.body.innerText") }, text)
	}
}

func (b browser) has(selector string, atLeast int) {
	b.Helper()
	b.Becomes(func() string {
		return b.evaluate(fmt.Sprintf("document.querySelectorAll(%q).length >= %d", selector, atLeast))
	}, "true")
}

// follow clicks in one step, as a refresh replaces the link.
func (b browser) follow(label string) {
	b.Helper()
	b.Becomes(func() string {
		return b.evaluate(fmt.Sprintf(`[...document.links].find((a) => a.textContent === %q).click() ?? "followed"`, label))
	}, "followed")
}

// photograph saves the page if $NMD_TEST_SCREENSHOTS names a directory.
func (b browser) photograph(name string) {
	b.Helper()
	if dir := os.Getenv("NMD_TEST_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
		b.Must(err)
		b.Must(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
	}
}
