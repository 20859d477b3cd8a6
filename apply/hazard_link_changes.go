package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// These checks are for changes of the links themselves.

// linkObservations are empty unless a link or a policy that federates changes.
type linkObservations struct {
	plugins        map[*broker.Plugin]broker.Presence
	shovelStatuses broker.LinkStatuses
	// federating are the running links to exchanges with bindings, in the vhosts where a change could stop some.
	federating []*link.Link
	// unseenUpstreams are those of such vhosts that the account may not read.
	unseenUpstreams []*topology.Vhost
	seesAllVhosts   bool
	drains          map[*Change]*drain
}

func pluginOf(kind topology.Kind) *broker.Plugin {
	if kind == topology.KindShovel {
		return broker.Shovels
	}
	return broker.Federation
}

// plugin is nil unless the change needs one.
func (c *Change) plugin() *broker.Plugin {
	if c.After != nil && (isLink(c.Kind) || c.Kind == topology.KindPolicy && link.Federates(c.After.policy(c.Name))) {
		return pluginOf(c.Kind)
	}
	return nil
}

func (p planner) observeLinks(ctx context.Context, v *vhostPlan) (observed linkObservations, err error) {
	observed.plugins = map[*broker.Plugin]broker.Presence{}
	for _, change := range v.changes {
		if plugin := change.plugin(); plugin != nil {
			if observed.plugins[plugin], err = p.snapshot.Presence(plugin); err != nil {
				return observed, err
			}
		}
		if change.Kind == topology.KindShovel && change.Before != nil {
			if observed.shovelStatuses, err = p.snapshot.Statuses(broker.Shovels); err != nil {
				return observed, err
			}
		}
	}
	if observed.drains, err = p.observeDrains(ctx, v); err != nil {
		return observed, err
	}
	changes := filter(v.changes, func(c *Change) bool { return isLink(c.Kind) && c.Kind != topology.KindShovel })
	if len(changes) == 0 {
		return observed, nil
	}
	if observed.seesAllVhosts, err = p.reader.IsAdministrator(ctx); err != nil {
		return observed, err
	}
	err = observed.addFederating(p.snapshot, changes)
	return observed, err
}

func (o *linkObservations) addFederating(snapshot *broker.Snapshot, changes []*Change) error {
	defined, definedErr := snapshot.Links()
	statuses, statusErr := snapshot.Statuses(broker.Federation)
	if err := cmp.Or(definedErr, statusErr); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(defined)) {
		isDisturbed := func(u *topology.Upstream) bool {
			return slices.ContainsFunc(changes, func(c *Change) bool { return c.disturbs(name, u.Name) })
		}
		if !slices.ContainsFunc(defined[name].Upstreams, isDisturbed) {
			continue
		}
		switch vhost, err := snapshot.Vhost(name); {
		case err == nil:
			resolved := topology.Resolve(vhost)
			o.federating = append(o.federating, filter(links.PossibleFederation(resolved), func(l *link.Link) bool {
				return l.To.Kind == topology.KindExchange && len(resolved.Exchange(l.To.Name).Bindings) > 0 && statuses.MayRun(links.ID(l))
			})...)
		case broker.IsDenied(err):
			o.unseenUpstreams = append(o.unseenUpstreams, defined[name])
		case !errors.Is(err, broker.ErrNotFound):
			return err
		}
	}
	return nil
}

// disturbs reports whether the broker stops the links of that upstream when the change is made.
// It goes by the name alone when an upstream is written, and restarts all links when a set changes.
func (c *Change) disturbs(vhost, upstream string) bool {
	return c.Kind == topology.KindUpstreamSet || c.Kind == topology.KindUpstream && c.Name == upstream && (c.Action != Delete || c.Vhost == vhost)
}

func (c checkedChange) deletesUpstream() bool {
	return c.Kind == topology.KindUpstream && c.Action == Delete
}

func (c checkedChange) disturbedLinks() []*link.Link {
	return filter(c.federating, func(l *link.Link) bool { return c.disturbs(l.Vhost, l.Name) })
}

func (c checkedChange) findUpstreamRestarts(r *hazard.Report) {
	if !isLink(c.Kind) || c.Kind == topology.KindShovel || c.deletesUpstream() {
		return
	}
	why := "as the broker restarts the links of every upstream of this name"
	if c.Kind == topology.KindUpstreamSet {
		why = "as the broker restarts all links when any set changes"
	}
	for _, l := range c.disturbedLinks() {
		subject := "the link of federated " + l.To.String() + " restarts"
		if l.Vhost != c.name || l.Name != c.Name {
			subject = fmt.Sprintf("the link of federated %s %s restarts, %s", l.To, l.To.Where(), why)
		}
		if l.KeepsBacklog() {
			r.Warn("%s, and may repeat messages", subject)
		} else {
			r.BlockLoss(l.To.Name, "%s, which deletes its queue upstream with what is in it; an upstream with resource-cleanup-mode never keeps that", subject)
		}
	}
	for _, vhost := range c.unseenUpstreams {
		if slices.ContainsFunc(vhost.Upstreams, func(u *topology.Upstream) bool {
			return c.disturbs(vhost.Name, u.Name) && u.Options[setting.CleanupMode] != setting.NeverCleanUp
		}) {
			r.BlockLoss(c.Name, "links in vhost %s may restart and lose what they hold, %s; with permissions there, the account could tell", display.Name(vhost.Name), why)
		}
	}
	if !c.seesAllVhosts {
		r.Warn("links in vhosts that this account cannot see may restart, %s; an administrator sees all", why)
	}
}

func (c checkedChange) findDeletedUpstream(r *hazard.Report) {
	if !c.deletesUpstream() {
		return
	}
	for _, l := range c.disturbedLinks() {
		if l.KeepsBacklog() {
			r.Warn("%s no longer draws on it, so its messages collect upstream", l.To)
		} else {
			r.BlockLoss(l.To.Name, "%s no longer takes messages from it, which deletes the link's queue upstream with what is in it", l.To)
		}
	}
}

func (c checkedChange) findStoppedShovel(r *hazard.Report) {
	if c.Kind != topology.KindShovel || c.Before == nil {
		return
	}
	shovel := c.shovelLink(c.Before)
	event := map[Action]string{Update: "restarts", Delete: "stops"}[c.Action]
	switch harm := links.HarmOfStopping(shovel); {
	case shovel.From.Kind == topology.KindExchange && setting.Source.ProtocolIn(shovel.Options) == setting.Local:
		r.BlockLoss(c.Name, "it %s, and leaves its own queue behind with what is in it, still bound to %s; empty and delete that by hand", event, shovel.From)
	case !c.shovelStatuses.MayRun(links.ID(shovel)):
		return
	case harm != "":
		r.BlockLoss(c.Name, "it %s, and so %s", event, harm)
	case c.Action == Delete:
		r.Warn("it stops, so messages stay in %s %s, and a few may have been delivered already", shovel.From, shovel.From.Where())
	default:
		r.Warn("it restarts, and may deliver a few messages twice")
	}
}

func (c checkedChange) findMissingPlugin(r *hazard.Report) {
	switch presence, asked := c.plugins[c.plugin()]; {
	case !asked || presence == broker.Present:
		return
	case presence == broker.Absent:
		r.Block("%s", c.plugin().Advice())
	default:
		r.Warn("the broker shows no sign of the %s plugin; apply asks it before the first change", c.plugin().Name)
	}
}

func (c checkedChange) findDroppedCredentials(r *hazard.Report) {
	if !isLink(c.Kind) || c.Action != Update {
		return
	}
	for _, key := range c.Before.Value.Keys() {
		was, is := topology.FormatValue(c.Before.Value[key]), topology.FormatValue(c.After.Value[key])
		if strings.Contains(was, secrets.Mask+"@") && strings.Contains(is, "://") && !strings.Contains(is, "@") && !strings.Contains(is, ":///") {
			r.Warn("the new %s has no credentials, and the broker forgets the old ones; uri_env gives it some", key)
		}
	}
}
