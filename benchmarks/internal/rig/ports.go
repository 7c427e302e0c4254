package rig

import (
	"fmt"
	"net"
	"sync/atomic"
)

var portsTaken atomic.Int32

// FreeAddress stays below the ports that the kernel hands out, of which any connection could take one meanwhile.
func FreeAddress() string {
	const highest = 32000
	for {
		address := fmt.Sprint("127.0.0.1:", highest-portsTaken.Add(1))
		if !IsOpen(address) {
			return address
		}
	}
}

// IsOpen reports whether something listens at an address.
func IsOpen(address string) bool {
	conn, err := net.Dial("tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}
