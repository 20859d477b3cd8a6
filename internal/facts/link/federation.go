package link

import (
	"cmp"
	"maps"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// FederationKey returns the key by which a policy names upstreams. It is "" if there is none, or no policy.
func FederationKey(policy *topology.Policy) string {
	for _, key := range setting.FederationKeys() {
		if policy != nil && policy.Definition[key] != nil {
			return key
		}
	}
	return ""
}

// Federates reports whether the policy, which may be nil, names upstreams.
func Federates(policy *topology.Policy) bool { return FederationKey(policy) != "" }

// Federating returns the links that the policy gives an exchange or a queue of the vhost.
func Federating(vhost *topology.Vhost, policy *topology.Policy, kind topology.Kind, name string) (links []*Link) {
	nameKey := setting.UpstreamExchange
	if kind == topology.KindQueue {
		nameKey = setting.UpstreamQueue
	}
	for _, member := range membersOf(vhost, policy) {
		upstream := FindUpstream(vhost, member[setting.SetMember])
		if upstream == nil {
			continue
		}
		options := topology.Table{}
		maps.Copy(options, upstream.Options)
		maps.Copy(options, member)
		delete(options, setting.SetMember)
		upstreamName, _ := options[nameKey].(string)
		links = append(links, &Link{
			Kind: topology.KindUpstream, Name: upstream.Name, Vhost: vhost.Name, Declaration: &upstream.Declaration,
			From:    End{PlaceOfUpstream(vhost.Name, upstream), kind, cmp.Or(upstreamName, name)},
			To:      End{placeOf(topology.Location{}, vhost.Name, ""), kind, name},
			Options: options, Policy: policy, External: upstream.External,
		})
	}
	return links
}

// PlaceOfUpstream takes an upstream that is defined in that vhost.
func PlaceOfUpstream(vhost string, upstream *topology.Upstream) Place {
	if upstream.External && upstream.Location == (topology.Location{}) {
		return Place{Outside: "a place that the file does not give"}
	}
	return placeOf(upstream.Location, vhost, vhost)
}

// FindUpstream takes a name as a table has it, and returns nil if the vhost has no such upstream.
func FindUpstream(vhost *topology.Vhost, name any) *topology.Upstream {
	for _, upstream := range vhost.Upstreams {
		if name == upstream.Name {
			return upstream
		}
	}
	return nil
}

// FindSet is [FindUpstream] for a set.
func FindSet(vhost *topology.Vhost, name any) *topology.UpstreamSet {
	for _, set := range vhost.UpstreamSets {
		if name == set.Name {
			return set
		}
	}
	return nil
}

// membersOf gives what the policy names, in the form of a set's members.
func membersOf(vhost *topology.Vhost, policy *topology.Policy) (members []topology.Table) {
	key := FederationKey(policy)
	if key == "" {
		return nil
	}
	value, _ := policy.Definition[key].(string)
	switch {
	case key == setting.FederationUpstream:
		return []topology.Table{{setting.SetMember: value}}
	case key == setting.FederationUpstreamSet && value == facts.AllUpstreams:
		value = ""
	case key == setting.FederationUpstreamSet && FindSet(vhost, value) != nil:
		return FindSet(vhost, value).Members
	case key == setting.FederationUpstreamSet:
		return nil
	}
	for _, upstream := range vhost.Upstreams {
		// A pattern that only the broker can compile may match any name.
		if matches, err := pattern.Matches(value, upstream.Name); matches || err != nil {
			members = append(members, topology.Table{setting.SetMember: upstream.Name})
		}
	}
	return members
}
