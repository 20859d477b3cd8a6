//go:build !unix

package testbroker

import (
	"errors"
	"os"
	"syscall"
)

func lockFile(*os.File) error { return nil }

func ownProcessGroup() (*syscall.SysProcAttr, error) {
	return nil, errors.New("brokers can be started only on Unix: set " + EnvURL)
}
