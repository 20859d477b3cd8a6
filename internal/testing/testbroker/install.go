package testbroker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// Versions returns the RabbitMQ releases that the project is tested on, newest first.
func Versions() []string { return []string{"4.2.5", "3.13.7"} }

// Installation is a RabbitMQ that can be started.
type Installation struct {
	server string // the rabbitmq-server script
	erlang string // the folder of erl and epmd, or "" for those on PATH
}

var errNoMicromamba = errors.New("micromamba is not on PATH")

const howToGetBroker = `no RabbitMQ to run. Do one of these:
  - install micromamba (https://mamba.readthedocs.io), and the tested versions are fetched from conda-forge
  - install RabbitMQ 3.13 or later, so that rabbitmq-server is on PATH
  - set ` + EnvURL + `=http://USER:PASSWORD@HOST:PORT to a broker's management API, as an administrator`

// Install returns those versions from the cache, fetching them from conda-forge if need be.
// Without micromamba it falls back on the one rabbitmq-server on PATH.
func Install(ctx context.Context, versions []string, log io.Writer) ([]Installation, error) {
	var installations []Installation
	for _, version := range versions {
		installation, err := installFromConda(ctx, version, log)
		if errors.Is(err, errNoMicromamba) {
			return installedOnPath(log)
		}
		if err != nil {
			return nil, fmt.Errorf("installing RabbitMQ %s: %w", version, err)
		}
		installations = append(installations, installation)
	}
	return installations, nil
}

func installFromConda(ctx context.Context, version string, log io.Writer) (Installation, error) {
	folder, unlock, err := lockedCache("brokers")
	if err != nil {
		return Installation{}, err
	}
	defer unlock()
	prefix := filepath.Join(folder, version)
	installation := Installation{filepath.Join(prefix, "lib", "rabbitmq", "sbin", "rabbitmq-server"), filepath.Join(prefix, "bin")}
	// A conda prefix cannot be built elsewhere and renamed, so a marker tells an interrupted one.
	incomplete := prefix + ".incomplete"
	if exists(installation.server) && !exists(incomplete) {
		return installation, nil
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return Installation{}, errNoMicromamba
	}
	fmt.Fprintf(log, "Installing RabbitMQ %s from conda-forge into %s\n", version, prefix)
	if err := errors.Join(os.WriteFile(incomplete, nil, 0o600), os.RemoveAll(prefix)); err != nil {
		return Installation{}, err
	}
	create := exec.CommandContext(ctx, micromamba, "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "rabbitmq-server="+version)
	create.Stdout, create.Stderr = log, log
	if err := create.Run(); err != nil {
		return Installation{}, fmt.Errorf("micromamba: %w", err)
	}
	return installation, os.Remove(incomplete)
}

func installedOnPath(log io.Writer) ([]Installation, error) {
	server, err := exec.LookPath("rabbitmq-server")
	if err != nil {
		return nil, errors.New(howToGetBroker)
	}
	// Linux packages put a wrapper on PATH that switches to the service's user and folders.
	if unwrapped := "/usr/lib/rabbitmq/bin/rabbitmq-server"; server == "/usr/sbin/rabbitmq-server" && exists(unwrapped) {
		server = unwrapped
	}
	fmt.Fprintf(log, "No micromamba, so using only %s\n", server)
	return []Installation{{server: server}}, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
