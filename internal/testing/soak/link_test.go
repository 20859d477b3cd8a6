package soak

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

type linkKind string

const (
	shovelFromQueue    linkKind = "shovel out of queue"
	shovelFromExchange linkKind = "shovel out of exchange"
	shovelToQueue      linkKind = "shovel into queue"
	shovelToExchange   linkKind = "shovel into exchange"
	federationFrom     linkKind = "federation out of exchange"
	federationTo       linkKind = "federation into exchange"
)

const (
	// farQueue is the other vhost's end of a link.
	farQueue = "far"
	// federationPriority lies between the priorities that other exchange policies can have.
	federationPriority = 5
)

// link is a shovel or a federation link between the round's vhost and another of the same broker.
type link struct {
	kind linkKind
	// end is the queue or exchange in the round's vhost.
	end     string
	key     string
	ackMode string
}

func (l *link) String() string {
	return fmt.Sprintf("%s %s, key %q, %s", l.kind, l.end, l.key, l.ackMode)
}

func (l *link) tapsExchange() bool { return l.kind == shovelFromExchange || l.kind == federationFrom }

func (l *link) leadsOut() bool { return l.tapsExchange() || l.kind == shovelFromQueue }

// drawLink draws a link, and adds to both layouts what it needs.
func (d dice) drawLink(before, after *layout) *link {
	kept := slices.DeleteFunc(queuesNamed(before, workPrefix), func(name string) bool { return after.Queues[name] == nil })
	if len(kept) == 0 {
		return nil
	}
	queue := oneOf(d, kept...)
	l := &link{end: entryExchange, key: oneOf(d, routingKeys[:3]...), ackMode: oneOf(d, "on-confirm", "on-confirm", "on-confirm", "on-publish")}
	l.kind = oneOf(d, shovelFromQueue, shovelFromExchange, shovelToQueue, shovelToExchange, federationFrom, federationTo)
	if before.Exchanges[entryExchange].Type == topology.Headers {
		l.kind = oneOf(d, shovelFromQueue, shovelToQueue)
	}
	for _, side := range []*layout{before, after} {
		side.Queues[queue].Bindings = withBinding(side.Queues[queue].Bindings, side.binding(entryExchange, l.key))
	}
	switch {
	case l.kind == shovelFromQueue, l.kind == shovelToQueue:
		l.end = queue
	case l.tapsExchange() && before.Exchanges[legacyExchange] != nil:
		l.end = legacyExchange
	case l.kind == federationTo:
		for _, side := range []*layout{before, after} {
			side.Policies["federate"] = federationPolicy(l.end, side.Vhost)
		}
		// The link must be running to begin with. A policy that is new may still displace it.
		const rival = "alternate." + entryExchange
		if before.Policies[rival] != nil {
			before.Policies[rival].Priority = federationPriority - 1
		}
	}
	return l
}

func federationPolicy(exchange, upstream string) *policyForm {
	return &policyForm{
		Pattern: "^" + exchange + "$", ApplyTo: "exchanges", Priority: federationPriority,
		Definition: topology.Table{"federation-upstream": upstream},
	}
}

// address is where to publish a message so that it crosses the link.
func (l *link) address() address {
	switch l.kind {
	case shovelFromQueue:
		return address{exchange: entryExchange, key: l.key}
	case shovelToQueue:
		return address{key: l.end, far: true}
	default:
		return address{exchange: l.end, key: l.key, far: !l.leadsOut()}
	}
}

// farAddress is where a message is published in the other vhost, for a link that leads in.
func (l *link) farAddress() address {
	if l.kind == federationTo {
		return address{exchange: l.end, key: l.key}
	}
	return address{key: farQueue}
}

// write is one request that sets something up.
type write struct {
	method string
	path   []string
	body   topology.Table
}

// writes are the requests that make the link. Its URIs have no host, so they stay inside the node.
// It is named after the vhost, as writing an upstream restarts those of that name in every vhost.
func (l *link) writes(home, far string, endType topology.ExchangeType) []write {
	homeURI, farURI := "amqp:///"+home, "amqp:///"+far
	parameter := func(component, vhost string, value topology.Table) write {
		value["ack-mode"] = l.ackMode
		value["reconnect-delay"] = 1
		return write{http.MethodPut, []string{"parameters", component, vhost, home}, topology.Table{"value": value}}
	}
	queue := write{http.MethodPut, []string{"queues", far, farQueue}, topology.Table{"durable": true}}
	exchange := write{http.MethodPut, []string{"exchanges", far, l.end}, topology.Table{"durable": true, "type": endType}}
	switch l.kind {
	case shovelFromQueue:
		return []write{queue, parameter("shovel", home, topology.Table{"src-uri": homeURI, "src-queue": l.end, "dest-uri": farURI, "dest-queue": farQueue})}
	case shovelFromExchange:
		return []write{queue, parameter("shovel", far, topology.Table{"src-uri": homeURI, "src-exchange": l.end, "src-exchange-key": l.key, "dest-uri": farURI, "dest-queue": farQueue})}
	case shovelToQueue:
		return []write{queue, parameter("shovel", far, topology.Table{"src-uri": farURI, "src-queue": farQueue, "dest-uri": homeURI, "dest-queue": l.end})}
	case shovelToExchange:
		return []write{queue, parameter("shovel", home, topology.Table{"src-uri": farURI, "src-queue": farQueue, "dest-uri": homeURI, "dest-exchange": l.end, "dest-exchange-key": l.key})}
	case federationTo:
		return []write{exchange, parameter("federation-upstream", home, topology.Table{"uri": farURI})}
	default:
		policy := federationPolicy(l.end, home)
		return []write{
			queue,
			// A fanout passes on all that the upstream sends, whatever type that has by then.
			{http.MethodPut, []string{"exchanges", far, l.end}, topology.Table{"durable": true, "type": topology.Fanout}},
			{http.MethodPost, []string{"bindings", far, "e", l.end, "q", farQueue}, topology.Table{"routing_key": l.key}},
			parameter("federation-upstream", far, topology.Table{"uri": homeURI}),
			{http.MethodPut, []string{"policies", far, "federate"}, topology.Table{"pattern": policy.Pattern, "apply-to": policy.ApplyTo, "definition": policy.Definition}},
		}
	}
}

// startLink makes the link and waits until it runs.
func (p *play) startLink(ctx context.Context) error {
	var endType topology.ExchangeType
	if exchange := p.before.Exchanges[p.link.end]; exchange != nil {
		endType = exchange.Type
	}
	for _, w := range p.link.writes(p.vhost, p.farVhost, endType) {
		if err := p.broker.Request(ctx, w.method, testbroker.Path(w.path...), w.body, nil); err != nil {
			return err
		}
	}
	listing := "shovels"
	if p.link.kind == federationFrom || p.link.kind == federationTo {
		listing = "federation-links"
	}
	return await(ctx, "the link runs", time.Minute, func() bool {
		var links []struct{ Vhost, State, Status string }
		if err := p.broker.Request(ctx, http.MethodGet, listing, nil, &links); err != nil {
			return false
		}
		for _, l := range links {
			if (l.Vhost == p.vhost || l.Vhost == p.farVhost) && (l.State == "running" || l.Status == "running") {
				return true
			}
		}
		return false
	})
}
