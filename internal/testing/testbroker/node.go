package testbroker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// basePlugins are enabled on every node.
var basePlugins = []string{"rabbitmq_management", "rabbitmq_consistent_hash_exchange"}

// LinkPlugins are those for shovels and federation.
func LinkPlugins() []string {
	return []string{"rabbitmq_shovel", "rabbitmq_shovel_management", "rabbitmq_federation", "rabbitmq_federation_management"}
}

const metricsPlugin = "rabbitmq_prometheus"

func usualPlugins() []string { return append(LinkPlugins(), metricsPlugin) }

// Node is a broker that this process started.
type Node struct {
	*Broker
	// Name is the Erlang node name.
	Name string

	site         *Site
	installation Installation
	folder       string
	ports        struct{ amqp, amqps, http, https, metrics, distribution int }
	process      *process
}

// Start starts one node of each installation, all at once, and waits until they serve.
func (s *Site) Start(ctx context.Context, installations ...Installation) ([]*Node, error) {
	nodes, err := s.newNodes(ctx, installations)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes {
		if err := node.launch(""); err != nil {
			return nil, err
		}
	}
	for _, node := range nodes {
		if err := node.await(ctx); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

// StartCluster starts nodes that form one cluster.
func (s *Site) StartCluster(ctx context.Context, installation Installation, size int) ([]*Node, error) {
	var nodes []*Node
	peers := "cluster_formation.peer_discovery_backend = classic_config\n"
	// One at a time, each knowing only those before it, or they race to form separate clusters.
	for i := range size {
		fresh, err := s.newNodes(ctx, []Installation{installation})
		if err != nil {
			return nil, err
		}
		node := fresh[0]
		peers += fmt.Sprintf("cluster_formation.classic_config.nodes.%d = %s\n", i+1, node.Name)
		if err := node.launch(peers); err != nil {
			return nil, err
		}
		if err := node.await(ctx); err != nil {
			return nil, err
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

// Kill ends the node as a power cut would. Its data stays.
func (n *Node) Kill() { n.process.kill() }

// Restart starts a killed node on the same ports and data.
func (n *Node) Restart(ctx context.Context) error {
	if err := n.spawn(); err != nil {
		return err
	}
	return n.await(ctx)
}

func (s *Site) newNodes(ctx context.Context, installations []Installation) (nodes []*Node, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, installation := range installations {
		if err := s.ensurePortMapper(ctx, installation); err != nil {
			return nil, err
		}
		n := &Node{site: s, installation: installation}
		for _, port := range []*int{&n.ports.amqp, &n.ports.amqps, &n.ports.http, &n.ports.https, &n.ports.metrics, &n.ports.distribution} {
			if *port, err = s.freePort(); err != nil {
				return nil, err
			}
		}
		n.Name = fmt.Sprintf("rabbit%d@localhost", n.ports.amqp)
		n.folder = filepath.Join(s.folder, strconv.Itoa(n.ports.amqp))
		nodes = append(nodes, n)
	}
	return nodes, nil
}

func (n *Node) launch(extraConfiguration string) error {
	if err := os.MkdirAll(n.folder, 0o700); err != nil {
		return err
	}
	for name, content := range map[string]string{
		"rabbitmq.conf":   n.configuration() + n.site.Configuration + extraConfiguration,
		"enabled_plugins": "[" + strings.Join(slices.Concat(basePlugins, n.site.Plugins), ",") + "].\n",
		".erlang.cookie":  n.site.cookie,
	} {
		if err := os.WriteFile(n.file(name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return n.spawn()
}

func (n *Node) file(name string) string { return filepath.Join(n.folder, name) }

func (n *Node) configuration() string {
	var text strings.Builder
	set := func(key, value string) { fmt.Fprintf(&text, "%s = %s\n", key, value) }
	set("listeners.tcp.1", loopback(n.ports.amqp))
	set("listeners.ssl.1", loopback(n.ports.amqps))
	set("distribution.listener.interface", "127.0.0.1")
	listeners := map[string]int{"management.tcp": n.ports.http, "management.ssl": n.ports.https}
	if slices.Contains(n.site.Plugins, metricsPlugin) {
		listeners["prometheus.tcp"] = n.ports.metrics
	}
	for listener, port := range listeners {
		set(listener+".ip", "127.0.0.1")
		set(listener+".port", strconv.Itoa(port))
	}
	for _, section := range []string{"ssl_options", "management.ssl"} {
		set(section+".cacertfile", filepath.Join(n.site.folder, "ca.pem"))
		set(section+".certfile", filepath.Join(n.site.folder, "server.pem"))
		set(section+".keyfile", filepath.Join(n.site.folder, "server.key"))
		set(section+".verify", "verify_peer")
		set(section+".fail_if_no_peer_cert", "true")
	}
	return text.String()
}

func (n *Node) spawn() (err error) {
	n.site.mutex.Lock()
	defer n.site.mutex.Unlock()
	if n.process, err = startProcess(n.file("output"), n.environment(), n.installation.server); err != nil {
		return err
	}
	n.site.processes = append(n.site.processes, n.process)
	return nil
}

func (n *Node) environment() []string {
	return append(n.site.environment(n.installation),
		"HOME="+n.folder,
		"RABBITMQ_NODENAME="+n.Name,
		"RABBITMQ_DIST_PORT="+strconv.Itoa(n.ports.distribution),
		"RABBITMQ_CONF_ENV_FILE="+n.file("rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE="+n.file("rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE="+n.file("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+n.file("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE="+n.file("data"),
		"RABBITMQ_LOG_BASE="+n.file("log"),
		"ERL_CRASH_DUMP_SECONDS=0",
		// Idle schedulers must not spin: the tests need the cores.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none +stbt u",
	)
}

func (n *Node) await(ctx context.Context) error {
	return awaitReady(ctx, "RabbitMQ", n.process, n.file("output"), func() error {
		hosts := map[string]string{}
		ports := map[string]int{"amqp": n.ports.amqp, "amqp/ssl": n.ports.amqps, "https": n.ports.https}
		if slices.Contains(n.site.Plugins, metricsPlugin) {
			ports["http/prometheus"] = n.ports.metrics
		}
		for protocol, port := range ports {
			if err := listening(port); err != nil {
				return err
			}
			hosts[protocol] = loopback(port)
		}
		b, err := connect(ctx, "http://guest:guest@"+loopback(n.ports.http), n.site.folder, hosts)
		if err != nil {
			return err
		}
		n.Broker = b
		return nil
	})
}

// AwaitListed waits until [FromEnvironment] can find the node's listeners. The management API
// may list them some seconds after they accept connections.
func (n *Node) AwaitListed(ctx context.Context) error {
	return awaitReady(ctx, "RabbitMQ", n.process, n.file("output"), func() error {
		_, err := connect(ctx, n.URL, n.site.folder, map[string]string{})
		return err
	})
}
