package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Hazard is a reason to refuse a migration, or something to know before it.
type Hazard struct {
	Code, Message string
	// Blocks is false for a note.
	Blocks bool
	// Flag allows a hazard that blocks, when given with FlagValue. Without a Flag nothing does.
	Flag, FlagValue string
}

// AllowedBy reports whether the migration may go ahead in spite of the hazard.
func (h Hazard) AllowedBy(options Options) bool {
	return !h.Blocks || h.Flag == hazard.CancelConsumers && options.CancelConsumers ||
		h.Flag == hazard.DataLoss && slices.Contains(options.AllowDataLoss, h.FlagValue)
}

// hazards collects those of one migration.
type hazards []Hazard

func (hs *hazards) note(code, format string, values ...any) {
	*hs = append(*hs, Hazard{Code: code, Message: fmt.Sprintf(format, values...)})
}

func (hs *hazards) refuse(code, format string, values ...any) {
	hs.refuseWithout("", "", code, format, values...)
}

func (hs *hazards) refuseWithout(flag, value, code, format string, values ...any) {
	*hs = append(*hs, Hazard{code, fmt.Sprintf(format, values...), true, flag, value})
}

// Facts are what is known about a vhost without changing it.
type Facts struct {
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
	// Protocols are those besides AMQP 0-9-1 that the vhost's clients are seen to speak.
	Protocols []string
	// Alarm is the broker's, or nil.
	Alarm *broker.AlarmError
	// Tags are those of the account that will migrate, or nil if it is not known.
	Tags []string
}

// Checker finds the hazards of replacements. It does not talk to the broker.
type Checker struct {
	Facts
	live     *topology.Resolved
	resumed  map[object]Unfinished
	owned    map[string]bool                // queues
	liveInto map[string][]*topology.Binding // by destination exchange
	// The next three cover the vhost both before and after, as an apply passes through a mixture.
	deadLetterers map[string][]*topology.QueueSettings // by dead-letter exchange
	alternateOf   map[string][]string                  // by alternate exchange
	bound         map[string]bool                      // exchanges that a binding leads to
}

// ReadSurroundings fills in the facts that are not about one queue.
func (f *Facts) ReadSurroundings(ctx context.Context, r *broker.Reader) (err error) {
	if f.Protocols, err = r.OtherProtocols(ctx, f.Live.Vhost.Name); err != nil {
		return err
	}
	if err := r.CheckAlarms(ctx); err != nil && !errors.As(err, &f.Alarm) {
		return err
	}
	return nil
}

// NewChecker indexes the facts once for any number of replacements.
func NewChecker(facts Facts) *Checker {
	c := &Checker{
		Facts: facts, live: topology.Resolve(facts.Live.Whole()),
		resumed: map[object]Unfinished{}, owned: map[string]bool{}, liveInto: map[string][]*topology.Binding{},
		deadLetterers: map[string][]*topology.QueueSettings{}, alternateOf: map[string][]string{}, bound: map[string]bool{},
	}
	for _, u := range facts.Unfinished {
		c.resumed[object{u.Kind, u.Name}] = u
	}
	for _, queue := range facts.Live.Owned.Queues {
		c.owned[queue.Name] = true
	}
	for _, b := range c.live.Vhost.Bindings {
		if b.DestinationKind == topology.KindExchange && b.Source != b.Destination {
			c.liveInto[b.Destination] = append(c.liveInto[b.Destination], b)
		}
	}
	c.index(c.live)
	c.index(facts.After)
	return c
}

func (c *Checker) index(vhost *topology.Resolved) {
	for _, queue := range vhost.Queues {
		for _, possible := range effective.Possible(queue, vhost.Version) {
			if to := possible.DeadLetterExchange; to.Set {
				c.deadLetterers[to.Value] = append(c.deadLetterers[to.Value], possible)
			}
		}
	}
	for _, exchange := range vhost.Exchanges {
		// The default exchange ignores an alternate exchange, and one that is its own has none.
		for _, to := range effective.PossibleAlternates(exchange) {
			if exchange.Name != "" && exchange.Name != to {
				c.alternateOf[to] = append(c.alternateOf[to], exchange.Name)
			}
		}
		for _, b := range exchange.Bindings {
			if b.DestinationKind == topology.KindExchange {
				c.bound[b.Destination] = true
			}
		}
	}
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
	return c.Tags == nil || slices.Contains(c.Tags, "policymaker") || slices.Contains(c.Tags, "administrator")
}

func (c *Checker) requirePolicymaker(hs *hazards, why string) {
	if !c.mayWritePolicies() {
		hs.refuse("needs-policymaker", "the account needs the policymaker tag, for a temporary policy that %s", why)
	}
}

func refuseTie(hs *hazards, choice topology.PolicyChoice) {
	var names []string
	for _, policy := range effective.Candidates(choice) {
		if policy != nil {
			names = append(names, policy.Name)
		}
	}
	hs.refuse("policy-tie", "the migration must repeat the policy that is in force, and the broker is free to choose among %s; give one a higher priority", display.Names(names))
}

// checkBindings finds the bindings that could not be moved aside and put back as they are.
func (c *Checker) checkBindings(hs *hazards, bindings []*topology.Binding) {
	var hashed, unknown []string
	for _, b := range bindings {
		source := c.live.Exchange(b.Source)
		switch {
		case source == nil:
		case source.Type == topology.ConsistentHash:
			hashed = append(hashed, b.Source)
		case !knownRouting(source.Type) && source.Type != topology.DelayedMessage:
			unknown = append(unknown, b.Source)
		case source.Type == topology.Headers && slices.ContainsFunc(b.Arguments.Keys(), func(name string) bool { return listedLossily(b.Arguments[name]) }):
			hs.refuse("binding-unreadable", "binding %s may match on a void or binary value, which the management API cannot copy; remove it for the migration", display.Text(b.String()))
		}
	}
	if len(unknown) > 0 {
		hs.refuse("exchange-type-unknown", "it has bindings from %s, of a plugin's type that may not route the same through a stand-in; remove them for the migration", display.Names(distinct(unknown)))
	}
	if len(hashed) > 0 {
		hs.note("hash-ring-changes", "the hash ring of %s is rebuilt, so keys may go to other queues afterwards", display.Names(distinct(hashed)))
	}
}

func knownRouting(t topology.ExchangeType) bool {
	return t == topology.Direct || t == topology.Fanout || t == topology.Topic || t == topology.Headers || t == topology.ConsistentHash
}

// listedLossily recognises the text that the management API shows for values that JSON cannot hold.
func listedLossily(value any) bool {
	text, _ := value.(string)
	return text == "undefined" || strings.HasPrefix(text, "Not UTF-8, base64 is: ")
}
