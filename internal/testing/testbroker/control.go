package testbroker

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Control runs rabbitmqctl on the node, and returns what it prints.
func (n *Node) Control(ctx context.Context, arguments ...string) (string, error) {
	return n.runTool(ctx, "rabbitmqctl", arguments)
}

// EnablePlugins starts plugins on the running node.
func (n *Node) EnablePlugins(ctx context.Context, plugins ...string) error {
	_, err := n.runTool(ctx, "rabbitmq-plugins", append([]string{"enable"}, plugins...))
	return err
}

func (n *Node) runTool(ctx context.Context, tool string, arguments []string) (string, error) {
	program := filepath.Join(filepath.Dir(n.installation.server), tool)
	command := exec.CommandContext(ctx, program, append([]string{"--quiet"}, arguments...)...)
	command.Env = n.environment()
	output, err := command.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", tool, arguments[0], err, output)
	}
	return string(output), nil
}

// Resource is something that a node raises an alarm for when it runs short.
type Resource string

// The resources.
const (
	Memory Resource = "memory"
	Disk   Resource = "disk"
)

// RaiseAlarm moves a threshold so that the node blocks the publishers of the whole cluster.
func (n *Node) RaiseAlarm(ctx context.Context, resource Resource) error {
	return n.setThreshold(ctx, resource, "0.00001", "1000000GB")
}

// ClearAlarm undoes [Node.RaiseAlarm].
func (n *Node) ClearAlarm(ctx context.Context, resource Resource) error {
	return n.setThreshold(ctx, resource, "0.4", "50MB")
}

func (n *Node) setThreshold(ctx context.Context, resource Resource, memoryShare, freeDisk string) error {
	arguments := []string{"set_vm_memory_high_watermark", memoryShare}
	if resource == Disk {
		arguments = []string{"set_disk_free_limit", freeDisk}
	}
	_, err := n.Control(ctx, arguments...)
	return err
}

// OwnNode starts a node of the broker's version for a test that harms or reconfigures a whole
// node. The configuration holds lines of rabbitmq.conf. It skips the test if the broker is not
// one that this package started.
func (b *Broker) OwnNode(t testing.TB, configuration string) *Node {
	t.Helper()
	return b.OwnNodeWith(t, configuration, usualPlugins())
}

// OwnNodeWith is [Broker.OwnNode] with those plugins in place of the ones for links and metrics.
func (b *Broker) OwnNodeWith(t testing.TB, configuration string, plugins []string) *Node {
	t.Helper()
	if b.TLS == nil {
		t.Skipf("needs a node of its own, which %s cannot give", EnvURL)
	}
	site, installations := siteFor(t, b.Version)
	site.Configuration, site.Plugins = configuration, plugins
	nodes, err := site.Start(t.Context(), installations...)
	if err != nil {
		t.Fatal(err)
	}
	return nodes[0]
}

// siteFor installs the release, and gives a site that is closed with the test.
func siteFor(t testing.TB, version string) (*Site, []Installation) {
	t.Helper()
	installations, err := Install(t.Context(), []string{version}, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	site, err := NewSite()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = site.Close() })
	return site, installations
}
