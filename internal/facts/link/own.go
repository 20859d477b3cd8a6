package link

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// OwnBindings gives those bindings of the site's exchanges that its running links have made. A live broker
// and an export list them, and a message must not be followed along both a link and its bindings.
func (s *Site) OwnBindings() (own []*topology.Binding) {
	for _, l := range s.Outgoing {
		source := s.Declared.Exchange(l.From.Name)
		if l.From.Kind != topology.KindExchange || source == nil {
			continue
		}
		for _, binding := range source.Bindings {
			if !l.couldHaveMade(binding) || slices.Contains(own, binding) {
				continue
			}
			own = append(own, binding)
			if !l.IsFederation() {
				break // A shovel has one. Any other is that of a client's temporary queue.
			}
		}
	}
	return own
}

// couldHaveMade takes a binding of the link's source exchange.
func (l *Link) couldHaveMade(binding *topology.Binding) bool {
	name := binding.Destination
	if !l.IsFederation() {
		key := name
		if l.HasBindingKey() {
			key = *l.BindingKey
		}
		return binding.DestinationKind == topology.KindQueue && strings.HasPrefix(name, facts.ServerNamedPrefix) && binding.Key == key
	}
	// The name is "federation: SOURCE -> CLUSTER:VHOST:EXCHANGE A", or B, less the parts that both ends share.
	rest, isOfSource := strings.CutPrefix(name, facts.FederationPrefix+l.From.Name+" -> ")
	var downstream string
	switch {
	case l.To.Vhost != l.From.Vhost:
		downstream = ":" + l.To.Vhost + ":" + l.To.Name
	case l.To.Name != l.From.Name:
		downstream = ":" + l.To.Name
	}
	return isOfSource && (strings.HasSuffix(rest, downstream+" A") || strings.HasSuffix(rest, downstream+" B"))
}
