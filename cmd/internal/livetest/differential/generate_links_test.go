package differential

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// addLinkedVhosts returns the generator's vhost and one or two more, joined by shovels and federation.
func (g *generator) addLinkedVhosts() []*topology.Vhost {
	vhosts := []*topology.Vhost{g.vhost}
	vhosts = append(vhosts, g.newVhost("b"))
	if g.chance(50) {
		vhosts = append(vhosts, g.newVhost("c"))
	}
	for i := range 1 + g.IntN(4) {
		// Most make a chain or a ring, which is what hop limits are about.
		from, to := vhosts[i%len(vhosts)], vhosts[(i+1)%len(vhosts)]
		if i > 0 && g.chance(25) {
			from, to = pick(g, vhosts...), pick(g, vhosts...)
		}
		name := fmt.Sprintf("%sl%d", g.prefix, i)
		if from != to && g.chance(50) {
			g.addUpstream(name, from, to)
		} else {
			from.Shovels = append(from.Shovels, g.shovel(name, to))
		}
	}
	return vhosts
}

func (g *generator) addUpstream(name string, from, to *topology.Vhost) {
	upstream := &topology.Upstream{Name: name, Location: topology.Location{Vhost: from.Name}, Options: topology.Table{}}
	g.maybe(55, upstream.Options, "max-hops", pick[int64](g, 1, 2, 2, 5))
	g.maybe(20, upstream.Options, "exchange", pick(g, g.exchanges...))
	g.maybe(15, upstream.Options, "ack-mode", pick(g, "on-publish", "no-ack"))
	to.Upstreams = append(to.Upstreams, upstream)
	definition := pick(g, topology.Table{"federation-upstream": name}, topology.Table{"federation-upstream-set": "all"}, topology.Table{"federation-upstream-pattern": "l[0-9]"})
	g.maybe(15, definition, "alternate-exchange", g.target())
	to.Policies = append(to.Policies, &topology.Policy{
		Name: name, Pattern: "^" + g.prefix + pick(g, "x0", "x0", "x[01]", "x"), ApplyTo: "exchanges",
		Priority: float64(len(to.Policies)) + pick(g, 20, 20, 20, 0.5), Definition: definition,
	})
}

func (g *generator) shovel(name string, to *topology.Vhost) *topology.Shovel {
	s := &topology.Shovel{Name: name, Options: topology.Table{}}
	if g.chance(55) {
		s.From.Queue = pick(g, g.queues...)
	} else {
		s.From.Exchange = new(pick(g, g.exchanges...))
		if g.chance(85) {
			s.From.Key = new(pick(g, "#", "#", "#", "a", "a.*", "", g.key()))
		}
	}
	s.To.Vhost = to.Name
	switch {
	case g.chance(6):
		s.To.Vhost, s.To.Queue = "elsewhere", "inbox"
	case g.chance(30):
		s.To.Queue = pick(g, append(g.queues, g.prefix+"undeclared")...)
	case g.chance(80):
		s.To.Exchange = new(pick(g, append(g.exchanges, "")...))
		if g.chance(45) {
			s.To.Key = new(g.keyFor(*s.To.Exchange))
		}
	}
	g.maybe(25, s.Options, "ack-mode", pick(g, "on-publish", "no-ack"))
	g.maybe(20, s.Options, "dest-add-forward-headers", true)
	if facts.LocalShovels.In(g.version) && g.chance(20) {
		s.Options["src-protocol"], s.Options["dest-protocol"] = "local", "local"
	} else {
		g.maybe(8, s.Options, "dest-publish-properties", topology.Table{"expiration": "30"})
	}
	return s
}
