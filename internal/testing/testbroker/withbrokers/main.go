// Command withbrokers runs a command with throwaway RabbitMQ brokers, and stops them afterwards.
//
//	go run ./internal/testing/testbroker/withbrokers go test ./...
//
// The command finds every broker in RMQTOPO_TEST_URL, and the first in RMQTOPO_URL and
// RMQTOPO_AMQP_URL. If RMQTOPO_TEST_URL is already set, those brokers are used instead.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func main() {
	versions := flag.String("versions", strings.Join(testbroker.Versions(), ","), "the RabbitMQ releases to start")
	flag.Parse()
	if flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withbrokers [-versions LIST] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(strings.Split(*versions, ","), flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "withbrokers:", err)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
			os.Exit(exit.ExitCode())
		}
		os.Exit(1)
	}
}

func run(versions, command []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	given, err := testbroker.FromEnvironment(ctx)
	if err != nil {
		return err
	}
	if len(given) > 0 {
		return execute(ctx, command, given[0].Env())
	}

	installations, err := testbroker.Install(ctx, versions, os.Stderr)
	if err != nil {
		return err
	}
	site, err := testbroker.NewSite()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, site.Close()) }()
	fmt.Fprintln(os.Stderr, "Starting RabbitMQ on loopback")
	nodes, err := site.Start(ctx, installations...)
	if err != nil {
		return err
	}
	var urls []string
	for _, node := range nodes {
		if err := node.AwaitListed(ctx); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "RabbitMQ %s is up\n", node.Version)
		urls = append(urls, node.URL)
	}
	return execute(ctx, command, append(nodes[0].Env(),
		testbroker.EnvURL+"="+strings.Join(urls, ","),
		testbroker.EnvAMQPURL+"=",
		testbroker.EnvCertificates+"="+site.Certificates()))
}

func execute(ctx context.Context, command, env []string) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	// Credentials meant for the user's own broker must not override those in our URLs.
	child.Env = append(append(os.Environ(), "RMQTOPO_USERNAME=", "RMQTOPO_PASSWORD="), env...)
	child.Cancel = func() error { return child.Process.Signal(os.Interrupt) }
	child.WaitDelay = 10 * time.Second
	if err := child.Run(); err != nil {
		return fmt.Errorf("%s: %w", command[0], err)
	}
	return nil
}
