package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Cluster identifies the broker that a plan was made for.
type Cluster struct {
	Name string `json:"name"`
	// ID is empty if the account may not read it, which takes the policymaker tag.
	ID string `json:"id,omitempty"`
	// Nodes are sorted. They are read only in place of an ID, and only an account with a vhost sees them.
	Nodes   []string `json:"nodes,omitempty"`
	Version string   `json:"rabbitmq_version"`
	// NameRequired says that the topology names this cluster. A saved plan then refuses one of another
	// name even if it has the same ID, as one that was restored from this one's data does.
	NameRequired bool `json:"name_required,omitempty"`
}

func (p planner) cluster(ctx context.Context, withNodes bool) (*Cluster, error) {
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{Name: overview.ClusterName, Version: overview.Version.String()}
	if cluster.ID, err = p.reader.ClusterID(ctx); err == nil && (withNodes || cluster.ID == "") {
		cluster.Nodes, err = p.reader.Nodes(ctx)
	}
	return cluster, err
}

// clusterFor describes the broker's cluster, and refuses one that the topology is not for.
func (p planner) clusterFor(ctx context.Context, desired *topology.Topology) (*Cluster, error) {
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	if err := overview.RequireCluster(desired.Cluster); err != nil {
		return nil, err
	}
	cluster, err := p.cluster(ctx, false)
	if err != nil {
		return nil, err
	}
	cluster.NameRequired = desired.Cluster != ""
	return cluster, nil
}

// identify describes the session's cluster, and refuses one that a saved plan was not made for.
func (s *session) identify(ctx context.Context, madeFor *Cluster) (*Cluster, error) {
	actual, err := s.cluster(ctx, madeFor.ID == "")
	if err != nil {
		return nil, err
	}
	actual.NameRequired = madeFor.NameRequired
	if !sameCluster(madeFor, actual) || madeFor.NameRequired && madeFor.Name != actual.Name {
		return nil, fmt.Errorf("the plan was made for another cluster (%s), not this one (%s)", madeFor.describe(), actual.describe())
	}
	// Arguments are written in the form that one series understands.
	was, _ := topology.ParseVersion(madeFor.Version)
	if is, _ := topology.ParseVersion(actual.Version); was.Major != is.Major || was.Minor != is.Minor {
		return nil, fmt.Errorf("the plan was made for RabbitMQ %s, and the cluster now runs %s: plan again", was, is)
	}
	if madeFor.ID == "" || actual.ID == "" {
		s.notice("the plan's cluster is recognised only by name (" + madeFor.describe() + "), as reading its id takes the policymaker tag on both sides")
	}
	return actual, nil
}

func (c *Cluster) describe() string {
	switch {
	case c.ID != "" && c.Nodes == nil:
		return fmt.Sprintf("%q, id %q", c.Name, c.ID)
	case c.Nodes != nil:
		return fmt.Sprintf("%q, on %s", c.Name, display.Names(c.Nodes))
	}
	return fmt.Sprintf("%q", c.Name)
}

// sameCluster prefers the permanent identity. Two clusters may share a name, and one whose name
// was never set answers with that of the node that was asked, as rabbit@HOST.DOMAIN.
func sameCluster(a, b *Cluster) bool {
	switch {
	case a.ID != "" && b.ID != "":
		return a.ID == b.ID
	case a.Nodes == nil || b.Nodes == nil:
		return a.Name == b.Name
	case a.Name == b.Name:
		return slices.ContainsFunc(a.Nodes, func(node string) bool { return slices.Contains(b.Nodes, node) })
	}
	first, firstDomain, _ := strings.Cut(a.Name, ".")
	second, secondDomain, _ := strings.Cut(b.Name, ".")
	return slices.Equal(a.Nodes, b.Nodes) && firstDomain == secondDomain && a.hasNode(first) && a.hasNode(second)
}

func (c *Cluster) hasNode(shortName string) bool {
	return slices.ContainsFunc(c.Nodes, func(node string) bool { return strings.HasPrefix(node+".", shortName+".") })
}
