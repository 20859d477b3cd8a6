package testbroker

import (
	"io"
	"os"
	"os/exec"
	"time"
)

// supervise runs its arguments and kills its whole process group when they end or when its
// standard input closes. That pipe closes however the parent dies, kill -9 included.
const supervise = `ulimit -n 65536 2>/dev/null; ("$@"; kill -s KILL 0) & read -r _; kill -s KILL 0`

// process is a program, with all that it spawns, that cannot outlive this one.
type process struct {
	lifeline io.Closer
	exited   chan struct{}
}

func startProcess(logFile string, env []string, program string, arguments ...string) (*process, error) {
	group, err := ownProcessGroup()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(logFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	command := exec.Command("/bin/sh", append([]string{"-c", supervise, "sh", program}, arguments...)...)
	// Output goes through a pipe, not straight to the file, so that Wait returns only
	// once every descendant has gone.
	output := io.MultiWriter(log)
	command.Env, command.SysProcAttr, command.Stdout, command.Stderr = env, group, output, output
	command.WaitDelay = 30 * time.Second
	p := &process{exited: make(chan struct{})}
	if p.lifeline, err = command.StdinPipe(); err == nil {
		err = command.Start()
	}
	if err != nil {
		_ = log.Close()
		return nil, err
	}
	go func() {
		_ = command.Wait() // always "killed"
		_ = log.Close()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) kill() {
	_ = p.lifeline.Close()
	<-p.exited
}
