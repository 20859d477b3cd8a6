package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

func (s *session) checkTags(ctx context.Context, plan *Plan) error {
	overview, err := s.reader.Overview(ctx)
	if err != nil {
		return err
	}
	for _, change := range plan.Changes {
		if needed := kindOf(change.Kind).tag; needed != "" && !facts.HasTag(s.tags, needed) {
			return s.lacksTag(change)
		}
		if change.Kind == topology.KindOperatorPolicy && overview.OperatorPoliciesLocked {
			return fmt.Errorf("the broker's configuration forbids anyone to %s %s over HTTP; nothing was changed", change.Action, change.Subject())
		}
	}
	return nil
}

func (p planner) lacksTag(change *Change) error {
	return fmt.Errorf("user %q needs the %s tag to %s %s; nothing was changed", p.reader.Username(), kindOf(change.Kind).tag, change.Action, change.Subject())
}

// widensOwnPermission reports whether the account gives itself what the other changes may need.
func (v *vhostPlan) widensOwnPermission() bool {
	return slices.ContainsFunc(v.selected(Update, topology.KindPermission), func(c *Change) bool { return c.Name == v.account && c.After.allowsAllOf(c.Before) })
}

// checkPermissions has the broker authorise the changes without making any. A refusal says what has been changed so far.
func (s *session) checkPermissions(ctx context.Context, v *vhostPlan, soFar string) error {
	if !v.before.exists { // whoever creates a vhost may do anything in it
		return nil
	}
	if unrestricted, err := s.reader.Unrestricted(ctx, v.name); unrestricted || err != nil {
		return err
	}
	changes := slices.Concat(v.changes, v.restores)
	denials := make([]error, len(changes))
	group, probing := errgroup.WithContext(ctx)
	group.SetLimit(broker.Workers)
	for i, change := range changes {
		group.Go(func() (err error) {
			err = s.probeObject(probing, v, change)
			if broker.IsDenied(err) {
				denials[i], err = err, nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("checking permissions: %w", err)
	}
	if err := s.probeBindings(ctx, v, changes, denials); err != nil {
		return fmt.Errorf("checking permissions: %w", err)
	}
	var lines []string
	for i, denial := range denials {
		if denial != nil {
			lines = append(lines, fmt.Sprintf("%s %s: %v", changes[i].Action, changes[i].Subject(), denial))
		}
	}
	if lines != nil {
		return fmt.Errorf("the account lacks permissions, so %s:\n%s", soFar, bulleted(lines))
	}
	return nil
}

func (s *session) probeObject(ctx context.Context, v *vhostPlan, c *Change) error {
	key := setting.Argument(setting.DeadLetterExchange)
	switch {
	case c.Kind == topology.KindExchange:
		return s.writer.ProbeExchange(ctx, c.Vhost, c.Name)
	case v.changesWeight(c):
		return s.writer.ProbeExchange(ctx, c.Vhost, seatOf(c.binding()).standIn().Name)
	case c.Kind != topology.KindQueue:
		return nil
	case c.Action == Create:
		return s.writer.ProbeQueue(ctx, c.Vhost, c.Name, c.After.Arguments[key])
	}
	err := s.writer.ProbeQueue(ctx, c.Vhost, c.Name, nil)
	if target := c.After.entries()[key]; err == nil && target != nil {
		return s.writer.ProbeQueue(ctx, c.Vhost, migrate.SampleName, target)
	}
	return err
}

// probeBindings adds to the denials. It asks about each end once.
func (s *session) probeBindings(ctx context.Context, v *vhostPlan, changes []*Change, denials []error) error {
	if s.NoLock { // AMQP may be behind a firewall that answers nothing
		return nil
	}
	var probes []*topology.Binding
	var owners []int
	sources, destinations, deleted := map[string]bool{}, map[ref]bool{}, byRef(v.selected(Delete, topology.KindExchange, topology.KindQueue))
	for i, change := range changes {
		for _, b := range s.bindingsTouched(v, change, deleted) {
			if !sources[b.Source] || !destinations[destinationOf(b)] {
				sources[b.Source], destinations[destinationOf(b)] = true, true
				probes, owners = append(probes, b), append(owners, i)
			}
		}
	}
	refusals, err := s.writer.ProbeBindings(ctx, v.name, probes)
	for i, refusal := range refusals {
		denials[owners[i]] = cmp.Or(denials[owners[i]], refusal)
	}
	return err
}

// bindingsTouched are those that the change makes or removes itself, or takes the same permissions as.
func (s *session) bindingsTouched(v *vhostPlan, c *Change, deleted map[ref]*Change) (touched []*topology.Binding) {
	between := func(source, destination string) *topology.Binding {
		return &topology.Binding{Source: source, Destination: destination, DestinationKind: topology.KindExchange}
	}
	if alternate, _ := c.After.entries()[setting.AlternateExchange].(string); c.Kind == topology.KindExchange && alternate != "" {
		// The probe has no key that a topic permission could admit.
		if live := v.before.exchange(c.Name); live == nil || live.Type != topology.Topic {
			touched = append(touched, between(c.Name, alternate))
		}
	}
	switch {
	case v.changesWeight(c):
		standIn := seatOf(c.binding()).standIn().Name
		return []*topology.Binding{c.binding(), between(standIn, standIn)}
	case c.Kind == topology.KindBinding:
		if b := c.binding(); deleted[sourceOf(b)] == nil && deleted[destinationOf(b)] == nil {
			return []*topology.Binding{b}
		}
	case c.migrates():
		return slices.Concat(touched, cmp.Or(v.unrenamed, v.before).bindingsOn(c.ref()), []*topology.Binding{between(migrate.SampleName, migrate.SampleName)})
	}
	return touched
}
