package livetest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// scratchLinks makes links between scratch vhosts. It uses no URI of the input, so nothing outside them is
// ever contacted. Upstreams get names of their own and no sets are made, or the broker would restart its real links.
type scratchLinks struct {
	*Scratch
	// upstreamPrefixes start the names of the upstreams of each policy that federates.
	upstreamPrefixes map[*topology.Policy]string
}

func (s *scratchLinks) putPolicies(ctx context.Context, vhost *topology.Vhost) error {
	for kind, policies := range map[topology.Kind][]*topology.Policy{topology.KindPolicy: vhost.Policies, topology.KindOperatorPolicy: vhost.OperatorPolicies} {
		for _, policy := range policies {
			written := *policy
			if key := link.FederationKey(policy); key != "" {
				s.upstreamPrefixes[policy] = uniqueName()
				written.Definition = cloneTable(policy.Definition)
				delete(written.Definition, key)
				written.Definition[setting.FederationUpstreamPattern] = "^" + s.upstreamPrefixes[policy]
			}
			if err := s.writer.PutPolicy(ctx, s.vhosts[vhost.Name].name, kind, &written); err != nil {
				return fmt.Errorf("declaring %s %q in the scratch vhost: %w", kind, policy.Name, err)
			}
		}
	}
	return nil
}

func (s *scratchLinks) start(ctx context.Context, webs []*link.Web) error {
	upstreams := map[string]bool{}
	for _, web := range webs {
		for _, site := range web.Downstream() {
			for _, l := range site.Outgoing {
				var err error
				if l.IsFederation() {
					err = s.putUpstream(ctx, l, upstreams)
				} else if hasSource(site, l) {
					err = s.putShovel(ctx, web, l)
				}
				if err != nil {
					return fmt.Errorf("starting %s between the scratch vhosts: %w", l, err)
				}
			}
		}
	}
	return s.awaitAll(ctx, webs)
}

func hasSource(site *link.Site, shovel *link.Link) bool {
	if shovel.From.Kind == topology.KindQueue {
		return site.Resolved().Queue(shovel.From.Name) != nil
	}
	return site.Resolved().Exchange(shovel.From.Name) != nil
}

// putUpstream makes one for all the links that a policy has from one member, and notes its name in made.
func (s *scratchLinks) putUpstream(ctx context.Context, l *link.Link, made map[string]bool) error {
	name := fmt.Sprintf("%s.%x", s.upstreamPrefixes[l.Policy], sha256.Sum256([]byte(l.Name+"\n"+l.Options.String())))
	if made[name] {
		return nil
	}
	made[name] = true
	upstream := &topology.Upstream{Name: name, Location: topology.Location{Vhost: s.vhosts[l.From.Vhost].name}, Options: l.Options}
	return s.writer.PutUpstream(ctx, s.vhosts[l.To.Vhost].name, upstream)
}

func (s *scratchLinks) putShovel(ctx context.Context, web *link.Web, l *link.Link) error {
	shovel := &topology.Shovel{Name: uniqueName(), From: s.endOf(l.From, l.BindingKey), Options: cloneTable(l.Options)}
	if l.Converts() { // A trace takes it to carry messages as AMQP 0-9-1 does.
		shovel.Options = topology.Table{setting.AckMode: l.AckMode()}
	}
	delete(shovel.Options, setting.DeleteAfter)
	delete(shovel.Options, setting.Source.Key(setting.DeleteAfter))
	to, key := l.To, l.Key
	switch {
	case web.SiteOf(to) == nil:
		sink, err := s.sinkOf(web)
		if err != nil {
			return err
		}
		to, key = link.End{Place: link.Place{Vhost: sink.Vhost}, Kind: topology.KindQueue, Name: sink.Name}, nil
		shovel.Options = sinkOptions(l)
	case to.Kind == topology.KindQueue && !l.Declares(setting.Destination) && !l.IsLocal():
		to.Kind, to.Name, key = topology.KindExchange, "", new(to.Name)
	}
	shovel.To = s.endOf(to, key)
	return s.writer.PutShovel(ctx, s.vhosts[l.From.Vhost].name, shovel)
}

// sinkOptions keep a message's own expiration from taking it out of the sink before it is counted.
func sinkOptions(l *link.Link) topology.Table {
	properties := topology.Table{"expiration": strconv.FormatInt(time.Hour.Milliseconds(), 10)}
	return topology.Table{setting.AckMode: l.AckMode(), setting.Destination.Key(setting.PublishProperties): properties}
}

func (s *scratchLinks) endOf(end link.End, key *string) topology.ShovelEnd {
	made := topology.ShovelEnd{Location: topology.Location{Vhost: s.vhosts[end.Vhost].name}, Key: key}
	switch end.Kind {
	case topology.KindQueue:
		made.Queue = end.Name
	case topology.KindExchange:
		made.Exchange = &end.Name
	default:
	}
	return made
}

// outside is a name that no vhost has. It stands for all that is not in the input.
const outside = "\x00outside"

func leavesInput(web *link.Web) bool {
	return slices.ContainsFunc(web.Downstream(), func(site *link.Site) bool {
		return slices.ContainsFunc(site.Outgoing, func(l *link.Link) bool { return web.SiteOf(l.To) == nil })
	})
}

func (s *scratchLinks) sinkOf(web *link.Web) (link.QueueID, error) {
	home := web.Home.Declared
	if sink, exists := s.sinks[home]; exists {
		return sink.ID, nil
	}
	// It has a vhost of its own, where no policy of the input applies to it.
	queue := &topology.Queue{Name: uniqueName(), Type: topology.Classic, Durable: true}
	sink := Queue{ID: link.QueueID{Vhost: outside, Name: queue.Name}, QueueSettings: &topology.QueueSettings{Queue: queue}}
	s.sinks[home] = sink
	return sink.ID, s.sendAll(outside, []declaration{declareQueue(queue, home.Version)})
}

// startPatience bounds the wait for links. One that has not started by then shows in what the plays observe.
const startPatience = 30 * time.Second

// awaitAll waits until each link consumes, or has made its bindings. Being listed as running comes before either.
func (s *scratchLinks) awaitAll(ctx context.Context, webs []*link.Web) error {
	looking := s.newChannels()
	defer looking.close()
	deadline := time.Now().Add(startPatience)
	for _, web := range webs {
		for _, site := range web.Downstream() {
			for len(site.Outgoing) > 0 && time.Now().Before(deadline) {
				started, err := s.hasStarted(ctx, site, looking)
				if err != nil {
					return err
				}
				if started {
					break
				}
				if err := broker.Pause(ctx, pollInterval); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *scratchLinks) hasStarted(ctx context.Context, site *link.Site, looking *channels) (bool, error) {
	for _, l := range site.Outgoing {
		switch {
		case !hasSource(site, l), l.IsFederation() && l.From.Kind == topology.KindQueue:
			continue
		case l.From.Kind == topology.KindQueue:
			state, err := looking.look(link.QueueID{Vhost: site.Name, Name: l.From.Name})
			if err != nil || state.Consumers < len(site.Shovels(l.From.Name)) {
				return false, err
			}
		default:
			listed, err := s.writer.BindingsFrom(ctx, s.vhosts[site.Name].name, l.From.Name)
			if err != nil || countTaps(listed, site) < len(site.Taps(l.From.Name)) {
				return false, err
			}
		}
	}
	return true, nil
}

// countTaps counts the bindings to what links have declared. Those that differ only in where they come from are one.
func countTaps(bindings []*topology.Binding, site *link.Site) int {
	taps := map[topology.BindingID]bool{}
	for _, binding := range bindings {
		if site.Resolved().Queue(binding.Destination) == nil && site.Resolved().Exchange(binding.Destination) == nil {
			delete(binding.Arguments, facts.BoundFromArgument)
			taps[binding.ID()] = true
		}
	}
	return len(taps)
}
