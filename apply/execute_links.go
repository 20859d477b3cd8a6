package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// checkPlugins asks the broker about each plugin that the plan needs and could not find by reading.
func (s *session) checkPlugins(ctx context.Context, v *vhostPlan) error {
	asked := map[*broker.Plugin]bool{}
	for _, change := range v.changes {
		plugin := change.plugin()
		if asked[plugin] || !slices.ContainsFunc(change.Hazards, func(h Hazard) bool { return h.Code == hazard.PluginMissing.Code }) {
			continue
		}
		asked[plugin] = true
		vhost, err := s.anyExistingVhost(ctx, v)
		if vhost == "" {
			return err
		}
		switch present, err := s.writer.ProbePlugin(ctx, vhost, plugin); {
		case err != nil:
			return fmt.Errorf("asking for the %s plugin: %w", plugin.Name, err)
		case !present:
			return fmt.Errorf("to %s %s %s; nothing was changed", change.Action, change.Subject(), plugin.Advice())
		}
	}
	return nil
}

// anyExistingVhost is "" on a broker that has none.
func (s *session) anyExistingVhost(ctx context.Context, preferred *vhostPlan) (string, error) {
	if preferred.before.exists {
		return preferred.name, nil
	}
	listed, err := s.reader.Vhosts(ctx)
	if len(listed) == 0 {
		return "", err
	}
	return listed[0].Name, nil
}

// watched names the shovels or the upstreams whose links must run once the plan is carried out.
// With targets, those are only the ones that it changes.
func (v *vhostPlan) watched(kind topology.Kind) (names []string) {
	for _, r := range filter(v.desired.named, func(r ref) bool { return r.kind == kind && v.desired.manages(r) }) {
		if v.whole == nil || slices.ContainsFunc(v.changes, func(c *Change) bool { return c.ref() == r }) {
			names = append(names, r.name)
		}
	}
	return names
}

func (v *vhostPlan) watchedLinks() []*link.Link {
	watched := map[topology.Kind][]string{topology.KindShovel: v.watched(topology.KindShovel), topology.KindUpstream: v.watched(topology.KindUpstream)}
	if len(watched[topology.KindShovel])+len(watched[topology.KindUpstream]) == 0 {
		return nil
	}
	after := topology.Resolve(broker.StateOf(v.after).Vhost)
	return filter(link.DefinedIn(after), func(l *link.Link) bool {
		// A stream gets no link, and someone else's queue may be gone by now.
		mayHaveNone := l.IsFederation() && l.To.Kind == topology.KindQueue && (after.Queue(l.To.Name).Type == topology.Stream || !v.desired.has(queueRef(l.To.Name)))
		return slices.Contains(watched[l.Kind], l.Name) && !mayHaveNone && !l.DeletesItself()
	})
}

func (v *vhostPlan) writtenShovels() []*link.Link {
	return plannedShovels(v.changes).Written
}

const (
	// linkPatience outlasts the five seconds after which a link usually tries again. It starts anew with each link that comes up.
	linkPatience = 12 * time.Second
	linkPoll     = 200 * time.Millisecond
)

// awaitLinks fails unless the links run. It looks twice, as one can be listed as running an instant before it fails.
func (s *session) awaitLinks(ctx context.Context, vhosts []*vhostPlan, linksOf func(*vhostPlan) []*link.Link) error {
	var awaited []*link.Link
	var hidden []string
	for _, v := range vhosts {
		awaited = append(awaited, linksOf(v)...)
		hidden = append(hidden, secrets.In(v.after)...)
	}
	fewest, deadline, ranBefore := len(awaited), time.Now().Add(linkPatience), false
	for len(awaited) > 0 {
		down, err := s.findDownLinks(ctx, awaited, hidden)
		switch {
		case err != nil:
			return err
		case len(down) == 0 && ranBefore:
			return nil
		case len(down) < fewest:
			fewest, deadline = len(down), time.Now().Add(linkPatience)
		case len(down) > 0 && time.Now().After(deadline):
			return s.failLinks(vhosts, down)
		}
		ranBefore = len(down) == 0
		if err := broker.Pause(ctx, linkPoll); err != nil {
			return err
		}
	}
	return nil
}

// downLink is one that does not run.
type downLink struct {
	*link.Link
	status broker.LinkStatus
}

func (s *session) findDownLinks(ctx context.Context, awaited []*link.Link, hidden []string) (down []downLink, err error) {
	for _, alike := range group.By(awaited, (*link.Link).IsFederation) {
		plugin := pluginOf(alike[0].Kind)
		statuses, err := s.reader.LinkStatuses(ctx, plugin, hidden)
		if err != nil {
			return nil, err
		}
		if statuses == nil && !s.toldOfUnseen[plugin] {
			s.toldOfUnseen[plugin] = true
			s.notice(fmt.Sprintf("it is not checked whether the links of %[1]s run: that takes the monitoring tag, and the %[1]s_management plugin", plugin.Name))
		}
		for _, l := range filter(alike, func(l *link.Link) bool { return !statuses.MayRun(links.ID(l)) }) {
			// A link that keeps trying gives its reason only now and then.
			status := statuses[links.ID(l)]
			status.Reason = cmp.Or(status.Reason, s.linkFailures[links.ID(l)])
			s.linkFailures[links.ID(l)] = status.Reason
			down = append(down, downLink{l, status})
		}
	}
	return down, nil
}

func (s *session) failLinks(vhosts []*vhostPlan, down []downLink) error {
	var lines []string
	for _, l := range down {
		lines = append(lines, l.describe())
		for _, change := range filter(changesOf(vhosts), func(c *Change) bool { return c.Vhost == l.Vhost && c.ref() == ref{l.Kind, l.Name} }) {
			s.record(change, errors.New("it is defined, but not running"))
		}
	}
	return fmt.Errorf("the broker has the definitions, but cannot run %s:\n%s", display.Count(len(down), "link"), bulleted(lines))
}

func (l downLink) describe() string {
	name := l.String()
	if l.IsFederation() {
		name += " of " + l.To.String()
	}
	reason := cmp.Or(l.status.Reason, "the broker gives no reason, but its log has one; check the host, the credentials and the vhost of each end")
	return fmt.Sprintf("%s in vhost %s is not running (%s): %s", name, display.Name(l.Vhost), cmp.Or(l.status.State, "not listed"), reason)
}
