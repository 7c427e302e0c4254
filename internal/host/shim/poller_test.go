package shim

import (
	"syscall"
	"testing"
)

func TestShimRestsAfterItsStartAndAfterABurst(t *testing.T) {
	t.Parallel()
	p, err := newPoller()
	if err != nil {
		t.Fatal(err)
	}
	rested, handled := make(chan bool), make(chan bool)
	go p.run(func() { rested <- true })
	<-rested

	for range burst {
		p.noteWork()
	}
	var pipe [2]int
	if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC); err != nil {
		t.Fatal(err)
	}
	defer closeAll(&pipe[0], &pipe[1])
	if _, err := p.watch(pipe[0], func(watch) { handled <- true }); err != nil {
		t.Fatal(err)
	}
	_, _ = syscall.Write(pipe[1], []byte("order"))
	<-handled
	<-rested
	if work := p.work.Load(); work != 0 {
		t.Errorf("%d containers still count after the rest", work)
	}
}
