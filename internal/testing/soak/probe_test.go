package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// ringProbes is enough that the lightest member of a ring, with a seventh of it, gets none once in
// ten thousand batches. A batch that fails is sent again.
const ringProbes = 60

// probe sends fresh messages, and returns how their routes differ from those p.expected.
func (p *play) probe(ctx context.Context, c *collector) (wrong []string, err error) {
	// A link or a leader may still be coming back, whereas a broken route stays broken.
	for attempt := range 3 {
		err = p.cluster.calmly(ctx, func() error {
			probes, err := p.sendProbes(ctx, attempt)
			if err != nil {
				return err
			}
			// Probes that never arrive, or that are in a queue which cannot be read, show as wrong.
			_ = await(ctx, "the probes arrive", 6*time.Second, func() bool {
				_ = c.collect(ctx)
				wrong = p.judgeProbes(probes)
				return len(wrong) == 0
			})
			return nil
		})
		if err != nil || len(wrong) == 0 {
			break
		}
	}
	return wrong, err
}

// listedVhost reads the broker's own export, less the objects that federation makes.
func (p *play) listedVhost(ctx context.Context) (*topology.Vhost, error) {
	var export json.RawMessage
	if err := p.broker.Request(ctx, http.MethodGet, testbroker.Path("definitions", p.vhost), nil, &export); err != nil {
		return nil, err
	}
	parsed, err := topology.Parse("export.json", export, topology.Options{Version: p.version, Vhost: p.vhost})
	if err != nil {
		return nil, err
	}
	vhost := parsed.Vhosts[0]
	vhost.Exchanges = slices.DeleteFunc(vhost.Exchanges, func(e *topology.Exchange) bool { return strings.HasPrefix(e.Name, federationPrefix) })
	return vhost, nil
}

func (p *play) probeAddresses(attempt int) []address {
	addresses := p.expected.addresses()
	if p.expected.hasExchange(ringExchange) {
		for i := range ringProbes {
			addresses = append(addresses, address{exchange: ringExchange, key: strconv.Itoa(attempt*ringProbes + i)})
		}
	}
	if p.link != nil && !p.link.leadsOut() {
		addresses = append(addresses, p.link.address())
	}
	// Where an unfinished migration has put an exchange on a ring, the simulator cannot follow.
	return slices.DeleteFunc(addresses, func(to address) bool {
		return slices.ContainsFunc(p.expected.of(to), func(name string) bool { return slices.ContainsFunc(p.expected.rings[name], isTemporary) })
	})
}

func (p *play) sendProbes(ctx context.Context, attempt int) ([]message, error) {
	senders := map[bool]sender{}
	defer func() {
		for _, s := range senders {
			s.close()
		}
	}()
	var probes []message
	for _, to := range p.probeAddresses(attempt) {
		s := &stream{name: "probe", to: to, kind: plain}
		if senders[to.far] == nil {
			opened, err := p.newSender(ctx, s)
			if err != nil {
				return nil, err
			}
			senders[to.far] = opened
		}
		m := p.ledger.open(s, asProbe)
		// A probe that cannot be sent shows as one that did not arrive.
		_ = senders[to.far].send(ctx, m)
		probes = append(probes, m)
	}
	return probes, nil
}

func (p *play) judgeProbes(probes []message) []string {
	p.ledger.mutex.Lock()
	defer p.ledger.mutex.Unlock()
	var wrong []string
	fed := map[string]bool{}
	for _, m := range probes {
		var reached []string
		for _, s := range p.ledger.byID[m.id].sightings {
			queue := p.origin(s)
			fed[queue] = true
			reached = append(reached, p.expected.standIn(queue))
		}
		slices.Sort(reached)
		var want []string
		for _, queue := range p.expected.of(m.to) {
			want = append(want, p.oldName(queue))
		}
		slices.Sort(want)
		if !slices.Equal(reached, want) {
			wrong = append(wrong, fmt.Sprintf("%s reached %q, not %q", m.to, reached, want))
		}
	}
	if members := p.expected.rings[ringMark+ringExchange]; !slices.ContainsFunc(members, isTemporary) {
		for _, member := range members {
			if !fed[member] {
				wrong = append(wrong, member+" is bound to the ring, but gets nothing")
			}
		}
	}
	return wrong
}
