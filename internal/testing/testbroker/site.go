package testbroker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Site is a temporary folder with the certificates, Erlang port mapper and nodes of one run.
type Site struct {
	// Configuration holds more lines of rabbitmq.conf, for the nodes that are started after it is set.
	Configuration string
	// Plugins are enabled beside those that every node has. At first they are those for links and metrics.
	Plugins []string

	folder string
	cookie string

	mutex     sync.Mutex
	epmdPort  int
	ports     []int
	processes []*process
}

// NewSite prepares a place to start nodes in. The caller must Close it.
func NewSite() (*Site, error) {
	folder, err := os.MkdirTemp("", "rmqtopo-brokers-")
	if err != nil {
		return nil, err
	}
	s := &Site{Plugins: usualPlugins(), folder: folder, cookie: rand.Text()}
	if err := writeCertificates(folder); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Certificates returns the value for [EnvCertificates].
func (s *Site) Certificates() string { return s.folder }

// Close kills everything that was started and deletes its data.
func (s *Site) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// The port mapper goes last: a node that outlived it would start another.
	for _, p := range slices.Backward(s.processes) {
		p.kill()
	}
	return os.RemoveAll(s.folder)
}

// freePort picks from below the range of outgoing connections, so that none of those
// takes the port while the node boots. The caller holds the mutex.
func (s *Site) freePort() (int, error) {
	var err error
	for range 1000 {
		port := 26000 + mathrand.IntN(6000)
		if slices.Contains(s.ports, port) {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", loopback(port)); err == nil {
			s.ports = append(s.ports, port)
			return port, listener.Close()
		}
	}
	return 0, fmt.Errorf("no free loopback port: %w", err)
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// environment is ours without the settings of any other RabbitMQ or Erlang on the machine.
func (s *Site) environment(installation Installation) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RABBITMQ_") || strings.HasPrefix(entry, "ERL_")
	})
	if installation.erlang != "" {
		env = append(env, "PATH="+installation.erlang+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	return append(env, "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+strconv.Itoa(s.epmdPort))
}

// ensurePortMapper starts an epmd of our own. Left to itself, Erlang starts one as a
// daemon that stays behind. The caller holds the mutex.
func (s *Site) ensurePortMapper(ctx context.Context, installation Installation) (err error) {
	if s.epmdPort != 0 {
		return nil
	}
	if s.epmdPort, err = s.freePort(); err != nil {
		return err
	}
	log := filepath.Join(s.folder, "epmd.log")
	epmd, err := startProcess(log, s.environment(installation), "epmd")
	if err != nil {
		return err
	}
	s.processes = append(s.processes, epmd)
	return awaitReady(ctx, "epmd", epmd, log, func() error { return listening(s.epmdPort) })
}

func listening(port int) error {
	connection, err := net.DialTimeout("tcp", loopback(port), time.Second)
	if err != nil {
		return err
	}
	return connection.Close()
}

// awaitReady polls until ready succeeds, and otherwise reports the end of the log.
func awaitReady(ctx context.Context, name string, p *process, log string, ready func() error) error {
	timeout := time.After(5 * time.Minute)
	for {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(200 * time.Millisecond):
			continue
		case <-ctx.Done():
			return ctx.Err()
		case <-p.exited:
		case <-timeout:
		}
		output, _ := os.ReadFile(log)
		return fmt.Errorf("%s did not start: %w\n%s", name, err, output[max(0, len(output)-3000):])
	}
}
