package testbroker

import (
	"context"
	"os"
	"strings"
	"testing"
)

// siteToUpgrade skips the test if a given release cannot be had.
func siteToUpgrade(t testing.TB, version string) (*Site, []Installation) {
	t.Helper()
	Tool(t, "micromamba")
	site, installations := siteFor(t, version)
	site.Plugins = LinkPlugins()
	return site, installations
}

// ClusterToUpgrade starts a cluster of that release for the test.
func ClusterToUpgrade(t testing.TB, version string, size int) []*Node {
	t.Helper()
	site, installations := siteToUpgrade(t, version)
	nodes, err := site.StartCluster(t.Context(), installations[0], size)
	if err != nil {
		t.Fatal(err)
	}
	return nodes
}

// NodeToUpgrade starts a node of that release for the test. If feature flags are named, only those are enabled.
func NodeToUpgrade(t testing.TB, version string, featureFlags ...string) *Node {
	t.Helper()
	site, installations := siteToUpgrade(t, version)
	nodes, err := site.newNodes(t.Context(), installations)
	if err != nil {
		t.Fatal(err)
	}
	node := nodes[0]
	if len(featureFlags) > 0 {
		err = node.forceFeatureFlags(featureFlags)
	}
	if err == nil {
		err = node.launch("")
	}
	if err == nil {
		err = node.await(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return node
}

// forceFeatureFlags acts only on a node's first start, as no flag can be disabled later.
func (n *Node) forceFeatureFlags(names []string) error {
	if err := os.MkdirAll(n.folder, 0o700); err != nil {
		return err
	}
	terms := "[{rabbit, [{forced_feature_flags_on_init, [" + strings.Join(names, ", ") + "]}]}].\n"
	return os.WriteFile(n.file("advanced.config"), []byte(terms), 0o600)
}

// Stop ends the node in good order, unless it has ended. Its data stays.
func (n *Node) Stop(ctx context.Context) error {
	select {
	case <-n.process.exited:
		return nil
	default:
	}
	if _, err := n.Control(ctx, "stop"); err != nil {
		return err
	}
	select {
	case <-n.process.exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Upgrade stops the node, and starts that release on the same name, ports and data.
func (n *Node) Upgrade(ctx context.Context, version string) error {
	installations, err := Install(ctx, []string{version}, os.Stderr)
	if err != nil {
		return err
	}
	if err := n.Stop(ctx); err != nil {
		return err
	}
	n.installation = installations[0]
	return n.Restart(ctx)
}
