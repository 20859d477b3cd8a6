package topotest

import (
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Linked returns two or three vhosts, joined by shovels and exchange federation.
func (r Random) Linked() *topology.Topology {
	all := &topology.Topology{}
	for _, name := range []string{"a", "b", "c"}[:2+r.IntN(2)] {
		vhost := r.Vhost()
		vhost.Name = name
		all.Vhosts = append(all.Vhosts, vhost)
	}
	for i := range 1 + r.IntN(3) {
		r.AddLink(all, fmt.Sprint("l", i))
	}
	return all
}

// AddLink adds a shovel, or an upstream with its policy. It changes no list that a copy of a vhost may share.
func (r Random) AddLink(all *topology.Topology, name string) {
	from, to := pick(r, all.Vhosts[0], pick(r, all.Vhosts...)), pick(r, all.Vhosts...)
	if from == to || r.oneIn(2) {
		from.Shovels = append(slices.Clip(from.Shovels), r.shovel(name, from, to))
		return
	}
	upstream := &topology.Upstream{Name: name, Location: topology.Location{Vhost: from.Name}, Options: topology.Table{"max-hops": pick[int64](r, 1, 2)}}
	to.Upstreams = append(slices.Clip(to.Upstreams), upstream)
	to.Policies = append(slices.Clip(to.Policies), &topology.Policy{
		Name: name, Pattern: pick(r, "^x0", "^x[01]"), ApplyTo: "exchanges", Priority: float64(10 + len(to.Policies)), Definition: topology.Table{"federation-upstream": name},
	})
}

func (r Random) shovel(name string, from, to *topology.Vhost) *topology.Shovel {
	s := &topology.Shovel{Name: name, To: topology.ShovelEnd{Location: topology.Location{Vhost: to.Name}}}
	if r.oneIn(2) {
		s.From.Queue = pick(r, from.Queues...).Name
	} else {
		s.From.Exchange, s.From.Key = &pick(r, from.Exchanges...).Name, new(r.key("a", "b", "*", "#", "#"))
	}
	if r.oneIn(4) {
		s.To.Queue = pick(r, to.Queues...).Name
		return s
	}
	s.To.Exchange = &pick(r, to.Exchanges...).Name
	if r.oneIn(2) {
		s.To.Key = new(r.key("a", "b"))
	}
	return s
}

// DescribeLinked lists the vhosts and their links for a test's failure message.
func DescribeLinked(all *topology.Topology) (text string) {
	for _, vhost := range all.Vhosts {
		text += "vhost " + vhost.Name + "\n" + Describe(vhost)
		for _, shovel := range vhost.Shovels {
			text += fmt.Sprintln("shovel", shovel.Name, shovel.BrokerValue(vhost.Name))
		}
		for _, upstream := range vhost.Upstreams {
			text += fmt.Sprintln("upstream", upstream.Name, upstream.BrokerValue(vhost.Name))
		}
	}
	return text
}
