package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	grouping "github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Clients are who a fence would disconnect, and what they have at stake.
type Clients struct {
	Connections []broker.Connection
	// AllSeen is false if the account is shown only its own user's.
	AllSeen bool
	// Counts and Consumers are those of every queue. Consumers is nil if the broker does not list them.
	Counts    map[string]broker.Counts
	Consumers map[string]int
	// FragileLinks are known only to a plan, which reads the links.
	FragileLinks []FragileLink
}

// FragileLink is a shovel that does not carry on where it was after a disconnection.
type FragileLink struct {
	// Source is the name by which the user can accept the Harm, which is a whole clause.
	Source, Harm string
}

// ReadClients asks the broker.
func ReadClients(ctx context.Context, r *broker.Reader, vhost string) (c *Clients, err error) {
	tags, err := r.UserTags(ctx)
	if err != nil {
		return nil, err
	}
	c = &Clients{AllSeen: facts.HasTag(tags, facts.Monitoring)}
	if c.Connections, err = r.OtherConnections(ctx, vhost); err != nil {
		return nil, err
	}
	if c.Counts, err = r.QueueCounts(ctx, vhost); err != nil {
		return nil, err
	}
	c.Consumers, err = r.Consumers(ctx, vhost)
	return c, err
}

var fenceChecks = []hazard.Check[*Checker]{
	{Type: hazard.ClientsDisconnected, Find: (*Checker).findClients},
	{Type: hazard.DisconnectDiscards, Find: (*Checker).findDiscardsAtDisconnection},
	{Type: hazard.NeedsAdministrator, Find: (*Checker).findMissingAdministrator},
}

func (c *Checker) findClients(r *hazard.Report) {
	if c.Clients == nil {
		return
	}
	var users []string
	for _, connections := range grouping.By(c.Clients.Connections, func(c broker.Connection) string { return c.User }) {
		whose := "user " + display.Name(connections[0].User)
		if connections[0].User == facts.LinkUser {
			whose = "the broker's own shovels and federation links"
		}
		users = append(users, display.Number(len(connections))+" of "+whose)
	}
	slices.Sort(users)
	if !c.Clients.AllSeen {
		users = append(users, "any of other users, which an account without the monitoring tag cannot see")
	}
	switch {
	case len(users) > 0:
		r.Warn("%s closes every other connection to the vhost, which are now: %s", hazard.DisconnectFlag, strings.Join(users, ", "))
	case c.Allowed.DisconnectClients:
		r.Warn("%s closes every other connection to the vhost; there is none now", hazard.DisconnectFlag)
	}
}

func (c *Checker) findDiscardsAtDisconnection(r *hazard.Report) {
	if c.Clients == nil {
		return
	}
	report := func(name, loss string) {
		if c.Allowed.DisconnectClients {
			r.BlockLoss(name, "with clients disconnected, %s", loss)
		} else {
			r.Warn("with %s, %s", hazard.DisconnectFlag, loss)
		}
	}
	var subscriptions []string
	for _, queue := range c.live.Queues {
		if why := c.lossAtDisconnection(queue); why != "" {
			report(queue.Name, display.Object(topology.KindQueue, queue.Name)+" "+why)
		} else if c.goesWithItsClients(queue) && len(queue.Bindings) > 0 {
			subscriptions = append(subscriptions, queue.Name)
		}
	}
	for _, link := range c.Clients.FragileLinks {
		report(link.Source, link.Harm)
	}
	if len(subscriptions) > 0 && c.Allowed.DisconnectClients {
		r.Warn("disconnecting clients deletes %s; what is published before they subscribe again does not reach them", display.Objects(topology.KindQueue, subscriptions))
	}
}

func (c *Checker) isConsumed(queue string) bool {
	return c.Clients.Consumers == nil || c.Clients.Consumers[queue] > 0 || c.Clients.Counts[queue].Unacked > 0
}

func (c *Checker) goesWithItsClients(queue *topology.QueueSettings) bool {
	return c.Clients.Counts[queue.Name].Exclusive || queue.AutoDelete && c.isConsumed(queue.Name)
}

// lossAtDisconnection is "" for a queue that loses nothing when its clients go.
func (c *Checker) lossAtDisconnection(queue *topology.QueueSettings) string {
	counts := c.Clients.Counts[queue.Name]
	if counts.Messages > 0 && c.goesWithItsClients(queue) {
		return "is deleted with its " + display.Count(counts.Messages, "message")
	}
	limits := effective.LimitsOf(queue, c.live.Version)
	switch {
	case !c.isConsumed(queue.Name) || !limits.LacksDeadLetterExchange:
		return ""
	case limits.DeliveryLimit.Set && limits.DeliveryLimit.Value <= 0 && !c.replaces(queue.Name): // a migration catches those of its own queue
		return "discards what its consumers hold, as its delivery limit is 0"
	case hasOwnDeliveryLimit(limits) && limits.DeliveryLimit.Value < facts.DefaultDeliveryLimit && counts.Unacked > 0 && !c.replaces(queue.Name):
		return fmt.Sprintf("gets back %s, and discards any that is on its last delivery under the limit of %d", display.Count(counts.Unacked, "message"), limits.DeliveryLimit.Value)
	case limits.DropsOldest && limits.MaxLength.Set && counts.Messages > limits.MaxLength.Value:
		return "gets back what its consumers hold, and drops its oldest to stay within its length limit"
	}
	return ""
}

func (c *Checker) findMissingAdministrator(r *hazard.Report) {
	if c.Allowed.DisconnectClients && c.Tags != nil && !facts.HasTag(c.Tags, facts.Administrator) {
		r.Block("the account needs the administrator tag for %s, to set the vhost's limit and close connections", hazard.DisconnectFlag)
	}
}
