package upgrade

import (
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// liveCheck reads a broker, and gathers the findings that are about all of it.
type liveCheck struct {
	Options
	*broker.Snapshot
	from     topology.Version
	findings []validate.Finding
}

// CheckBroker compares the vhost of that name or, for "", each one that the account sees.
// What the account may not read is a finding, and any other failure to read is an error.
func CheckBroker(ctx context.Context, reader *broker.Reader, vhost string, options Options) (Result, error) {
	overview, err := reader.Overview(ctx)
	if err != nil {
		return Result{}, err
	}
	if !isNewer(options.To, overview.Version) {
		return Result{}, fmt.Errorf("the broker runs RabbitMQ %s, and %s is not newer", overview.Version, options.To)
	}
	c := &liveCheck{Options: options, Snapshot: broker.NewSnapshot(ctx, reader), from: overview.Version}
	if err := c.checkFlags(ctx); err != nil {
		return Result{}, err
	}
	live, err := c.read(ctx, vhost)
	if err != nil {
		return Result{}, err
	}
	nodes, err := reader.Nodes(ctx)
	if err != nil {
		return Result{}, err
	}
	result, err := check(live, source{live: true, oneNode: len(nodes) == 1}, options)
	result.Findings = append(c.findings, result.Findings...)
	return result, err
}

func (c *liveCheck) report(rule validate.Rule, finding validate.Finding) {
	finding.Rule, finding.Severity = rule.Name, rule.Severity
	if !slices.Contains(c.Ignore, rule.Name) {
		c.findings = append(c.findings, finding)
	}
}

// unlessDenied turns a denial into a finding. What says what is then not checked.
func (c *liveCheck) unlessDenied(err error, what string) error {
	if !broker.IsDenied(err) {
		return err
	}
	c.report(uncheckedRule, validate.Finding{Message: fmt.Sprintf("%s cannot be checked: %v", what, err), Fix: "run it as an administrator"})
	return nil
}

func (c *liveCheck) read(ctx context.Context, only string) (*topology.Topology, error) {
	states, err := c.ReadVhosts(ctx, only, func(vhost string, _ error) {
		c.report(uncheckedRule, validate.Finding{
			Vhost: vhost, Kind: topology.KindVhost, Name: vhost,
			Message: fmt.Sprintf("vhost %s cannot be checked: this account has no permissions on it", display.Name(vhost)),
			Fix:     "give the account permissions there (^$ is enough), or pick a vhost with --vhost",
		})
	})
	if err != nil {
		return nil, err
	}
	tags, err := c.UserTags(ctx)
	if err != nil {
		return nil, err
	}
	if only == "" && !facts.HasTag(tags, facts.Monitoring) {
		c.Notice("without the monitoring tag this account sees only its own vhosts, and the broker may have more")
	}
	live := &topology.Topology{}
	for _, state := range states {
		live.Vhosts = append(live.Vhosts, withOwnedAsExternal(state))
	}
	if err := c.unlessDenied(c.addLinks(ctx, live), "shovels"); err != nil {
		return nil, err
	}
	return live, c.unlessDenied(c.addTopicPermissions(live), "topic permissions")
}

// withOwnedAsExternal keeps the routes through what belongs to a connection or a plugin, and blames none of it.
// A quorum queue is no connection's own, and gains a limit like any other.
func withOwnedAsExternal(state *broker.State) *topology.Vhost {
	for _, queue := range state.Owned.Queues {
		queue.External = queue.Type != topology.Quorum
	}
	for _, exchange := range state.Owned.Exchanges {
		exchange.External = true
	}
	return state.Whole()
}

// addLinks reads them only where they matter: a shovel can use up a delivery limit.
func (c *liveCheck) addLinks(ctx context.Context, live *topology.Topology) error {
	if !gains(c.from, c.To, facts.DeliveryLimitByDefault) {
		return nil
	}
	if presence, err := c.FindPlugin(ctx, broker.Shovels); err != nil || presence == broker.Absent {
		return err
	}
	for _, vhost := range live.Vhosts {
		if err := c.AddLinks(vhost); err != nil {
			return err
		}
	}
	return nil
}

// addTopicPermissions reads them only if the versions fill in their variables in different ways.
func (c *liveCheck) addTopicPermissions(live *topology.Topology) error {
	expanded := func(version topology.Version) string {
		return access.Expanded("{username}", "a.b", topology.Resolve(&topology.Vhost{Version: version}))
	}
	if expanded(c.from) == expanded(c.To) {
		return nil
	}
	accounts, err := c.Accounts()
	if err != nil {
		return err
	}
	for _, vhost := range live.Vhosts {
		vhost.TopicPermissions = accounts.TopicPermissions[vhost.Name]
	}
	return nil
}
