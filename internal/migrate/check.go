package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Evidence is what is known about a vhost without changing it.
type Evidence struct {
	// Live and Unfinished are from [Recover].
	Live       *broker.State
	Unfinished []Unfinished
	// After is the vhost once the changes are made, with the file's publishers.
	After  *topology.Resolved
	Counts map[string]broker.Counts
	// Consumers has no entry for a queue whose consumers cannot be counted.
	Consumers map[string]int
	// Bytes are the sizes of backlogs, where known. They matter only under a new limit in bytes.
	Bytes map[string]int64
	Surroundings
	// Tags are those of the account that will migrate, or nil if it is not known.
	Tags []string
	// Allowed are the flags of the apply. A plan has none.
	Allowed hazard.Allowances
	// Renames gives the new name for each old one.
	Renames map[string]string
	// Clients are nil where they have not been asked for.
	Clients *Clients
	// started is true for a migration's own checks, whose After lacks the changes that come later.
	started bool
}

// Checker finds the hazards of replacements. It does not talk to the broker.
type Checker struct {
	Evidence
	live     *topology.Resolved
	resumed  map[object]Unfinished
	owned    map[string]bool                // queues
	liveInto map[string][]*topology.Binding // by destination exchange
	// feeders cover the vhost both before and after, as an apply passes through a mixture.
	feeders map[string]effective.Feeders
}

// Surroundings are what a migration depends on besides its own object.
type Surroundings struct {
	// Protocols are those besides AMQP 0-9-1 that the vhost's clients are seen to speak.
	Protocols []string
	// Alarm is the broker's, or nil.
	Alarm *broker.AlarmError
}

// ReadSurroundings asks the broker.
func ReadSurroundings(ctx context.Context, r *broker.Reader, vhost string) (s Surroundings, err error) {
	if s.Protocols, err = r.OtherProtocols(ctx, vhost); err != nil {
		return s, err
	}
	if err := r.CheckAlarms(ctx); err != nil && !errors.As(err, &s.Alarm) {
		return s, err
	}
	return s, nil
}

// NewChecker indexes the evidence once for any number of replacements.
func NewChecker(evidence Evidence) *Checker {
	c := &Checker{
		Evidence: evidence, live: topology.Resolve(evidence.Live.Whole()),
		resumed: map[object]Unfinished{}, owned: map[string]bool{}, liveInto: map[string][]*topology.Binding{},
	}
	for _, u := range evidence.Unfinished {
		c.resumed[object{u.Kind, u.Name}] = u
	}
	for _, queue := range evidence.Live.Owned.Queues {
		c.owned[queue.Name] = true
	}
	for _, b := range c.live.Vhost.Bindings {
		if b.DestinationKind == topology.KindExchange && b.Source != b.Destination {
			c.liveInto[b.Destination] = append(c.liveInto[b.Destination], b)
		}
	}
	c.feeders = effective.FeedersByExchange(c.live, evidence.After)
	return c
}

// namesOf returns, sorted and once each, the names of the queues that pass the test.
func namesOf(queues []*topology.QueueSettings, test func(*topology.QueueSettings) bool) []string {
	var names []string
	for _, queue := range queues {
		if test(queue) {
			names = append(names, queue.Name)
		}
	}
	return distinct(names)
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// mayWritePolicies gives an account that is not known the benefit of the doubt.
func (c *Checker) mayWritePolicies() bool {
	return c.Tags == nil || facts.HasTag(c.Tags, facts.Policymaker)
}

// CheckedTypes lists the hazards that a [Checker] can find.
func CheckedTypes() []*hazard.Type {
	var types []*hazard.Type
	for _, check := range slices.Concat(impossibleQueueChecks, queueChecks, keptNameChecks, renameChecks) {
		types = append(types, check.Type)
	}
	for _, check := range slices.Concat(impossibleExchangeChecks, exchangeChecks) {
		types = append(types, check.Type)
	}
	for _, check := range bindingChecks {
		types = append(types, check.Type)
	}
	for _, check := range fenceChecks {
		types = append(types, check.Type)
	}
	return types
}

func (c *Checker) requirePolicymaker(r *hazard.Report, purpose string) {
	if !c.mayWritePolicies() {
		r.Block("the account needs the policymaker tag, for a temporary policy that %s", purpose)
	}
}

func refuseTie(r *hazard.Report, choice topology.PolicyChoice) {
	var names []string
	for _, policy := range effective.Candidates(choice) {
		if policy != nil {
			names = append(names, policy.Name)
		}
	}
	r.Block("the migration must repeat the policy that is in force, and the broker is free to choose among %s; give one a higher priority", display.Names(names))
}
