package portable

import (
	"context"
	"errors"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// socketVariable tells a run that its first extra descriptor is the socket.
const socketVariable = "CRYO_SOCKET"

// socket is a listening socket whose connections the waiter leaves to a run.
type socket struct {
	file    *os.File // keeps fd open
	fd      uintptr
	ringing chan struct{}
	polling chan struct{}
}

func openSocket(address string) (*socket, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return nil, err
	}
	s := &socket{file: file, fd: file.Fd(), ringing: make(chan struct{}), polling: make(chan struct{}, 1)}
	go func() {
		for range s.polling {
			for !s.pending(-1) {
			}
			s.ringing <- struct{}{}
		}
	}()
	return s, nil
}

func (s *socket) pending(timeout int) bool {
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, timeout)
	return n > 0
}

// called signals when a connection may wait. It is silent unless wanted.
func (s *socket) called(wanted bool) <-chan struct{} {
	if s == nil || !wanted {
		return nil
	}
	select {
	case s.polling <- struct{}{}:
	default:
	}
	return s.ringing
}

// Listener returns the socket that a waiter started this process with, or nil.
func Listener() (net.Listener, error) {
	if os.Getenv(socketVariable) == "" {
		return nil, nil
	}
	file := os.NewFile(3, "socket")
	listener, err := net.FileListener(file)
	return listener, errors.Join(err, file.Close(), os.Unsetenv(socketVariable))
}
