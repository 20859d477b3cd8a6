package livetest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The settings that are made smaller, so that a test need not wait or publish for long.
var (
	timeKeys   = setting.KeysWhere(func(s setting.Setting) bool { return s.ShapesLife && s.Unit == setting.Milliseconds })
	lengthKeys = setting.KeysWhere(func(s setting.Setting) bool { return s.ShapesLife && s.Unit == setting.Count })
)

// stage is a vhost, and then those that take part in what its links do. Its arguments, policy
// definitions and shovels may be changed.
type stage []*topology.Vhost

func (s stage) resolve() *topology.Resolved { return (&topology.Topology{Vhosts: s}).Resolve()[0] }

// standIns returns copies of the vhosts that can be declared from nothing.
func standIns(home *topology.Resolved) (copies stage) {
	sites := link.Around(home).Downstream()
	defining := map[string]bool{}
	for _, site := range sites {
		copies = append(copies, standIn(site.Resolved()))
		for _, l := range site.Outgoing {
			defining[l.Vhost] = true
		}
	}
	for _, peer := range home.Peers() {
		if !slices.ContainsFunc(sites, func(site *link.Site) bool { return site.Declared == peer }) && defining[peer.Vhost.Name] {
			copies = append(copies, standIn(peer))
		}
	}
	copies[0].Users = slices.Collect(maps.Values(access.Users(home)))
	return copies
}

// standIn makes ordinary objects of external ones.
func standIn(resolved *topology.Resolved) *topology.Vhost {
	original := resolved.Vhost
	vhost := &topology.Vhost{
		Name: original.Name, Version: resolved.Version, Bindings: original.Bindings, Upstreams: original.Upstreams, UpstreamSets: original.UpstreamSets,
		Permissions: original.Permissions, TopicPermissions: original.TopicPermissions,
	}
	for _, exchange := range original.Exchanges {
		stub := *exchange
		stub.External = false
		if stub.Type == "" {
			stub.Type = guessType(resolved.Exchange(stub.Name).Bindings)
		}
		vhost.Exchanges = append(vhost.Exchanges, &stub)
	}
	for _, queue := range original.Queues {
		stub := *queue
		stub.External, stub.Arguments = false, cloneTable(queue.Arguments)
		vhost.Queues = append(vhost.Queues, &stub)
	}
	for _, shovel := range original.Shovels {
		vhost.Shovels = append(vhost.Shovels, new(*shovel))
	}
	vhost.Policies, vhost.OperatorPolicies = clonePolicies(original.Policies), clonePolicies(original.OperatorPolicies)
	return vhost
}

// cutShovels has every shovel lead out of the input, so that none can go round in a loop.
func (s stage) cutShovels() stage {
	for _, vhost := range s {
		for _, shovel := range vhost.Shovels {
			shovel.To.Location = topology.Location{Vhost: outside}
		}
	}
	return s
}

// guessType is for an external exchange whose type the file does not give. A topic
// exchange treats a key without wildcards as a direct one does.
func guessType(bindings []*topology.Binding) topology.ExchangeType {
	switch {
	case slices.ContainsFunc(bindings, func(b *topology.Binding) bool { return len(b.Arguments) > 0 }):
		return topology.Headers
	case slices.ContainsFunc(bindings, func(b *topology.Binding) bool { return b.Key != "" }):
		return topology.Topic
	}
	return topology.Fanout
}

func cloneTable(table topology.Table) topology.Table {
	clone := topology.Table{}
	maps.Copy(clone, table)
	return clone
}

func clonePolicies(policies []*topology.Policy) []*topology.Policy {
	var clones []*topology.Policy
	for _, policy := range policies {
		if policy.External && len(policy.Definition) == 0 {
			continue // Only its name is known.
		}
		clone := *policy
		clone.External, clone.Definition = false, cloneTable(policy.Definition)
		clones = append(clones, &clone)
	}
	return clones
}

// routingOnly returns the vhost with queues that only keep what they get, to see where a publish goes.
// Links from exchanges stay, as their bindings keep a message from the alternate exchange.
func routingOnly(resolved *topology.Resolved) *topology.Resolved {
	vhosts := standIns(resolved).cutShovels()
	for _, vhost := range vhosts {
		for _, queue := range vhost.Queues {
			*queue = topology.Queue{Name: queue.Name, Type: topology.Classic, Durable: true}
		}
		vhost.OperatorPolicies = nil
		vhost.Policies = slices.DeleteFunc(vhost.Policies, func(p *topology.Policy) bool { return !facts.AppliesToExchanges(p.ApplyTo) })
		for _, policy := range vhost.Policies {
			policy.ApplyTo = "exchanges"
		}
		vhost.Shovels = slices.DeleteFunc(vhost.Shovels, func(s *topology.Shovel) bool { return link.OfShovel(vhost.Name, s).From.Kind == topology.KindQueue })
	}
	return vhosts.resolve()
}

// rewrite replaces the values of those settings, wherever they are given.
func rewrite(vhosts stage, keys []string, replace func(key string, value int64) int64) {
	each := func(table topology.Table, nameOf func(key string) string) {
		for _, key := range keys {
			if value, ok := table[nameOf(key)].(int64); ok {
				table[nameOf(key)] = replace(key, value)
			}
		}
	}
	for _, vhost := range vhosts {
		for _, queue := range vhost.Queues {
			each(queue.Arguments, setting.Argument)
		}
		for _, policy := range slices.Concat(vhost.Policies, vhost.OperatorPolicies) {
			each(policy.Definition, setting.KeyOf)
		}
	}
}

// rewriteMessage returns the message with its expiration and x-delay replaced.
func rewriteMessage(message topology.Message, replace func(key string, value int64) int64) topology.Message {
	if message.ExpirationMillis != nil {
		message.ExpirationMillis = new(replace("expiration", *message.ExpirationMillis))
	}
	// The plugin takes a number or its text, and a binding may tell the two apart.
	text, isText := message.Headers[facts.DelayHeader].(string)
	if !isText {
		text = topology.FormatValue(message.Headers[facts.DelayHeader])
	}
	if delay, err := strconv.ParseFloat(text, 64); err == nil && delay >= 1 && delay <= facts.MaxDelayMillis {
		scaled := replace(facts.DelayHeader, int64(delay))
		message.Headers = cloneTable(message.Headers)
		message.Headers[facts.DelayHeader] = scaled
		if isText {
			message.Headers[facts.DelayHeader] = strconv.FormatInt(scaled, 10)
		}
	}
	return message
}

// reduction maps values to smaller ones in the same order, so that the lower of two still wins.
type reduction map[int64]int64

// newReduction puts each value at most its gap above the one before. A gap of 0 leaves it as it is.
func newReduction(gaps map[int64]int64) reduction {
	s := reduction{}
	var previous int64
	for _, value := range slices.Sorted(maps.Keys(gaps)) {
		if gap := gaps[value]; gap > 0 && value > previous+gap {
			s[value] = previous + gap
		}
		previous = max(s.apply("", value), 0)
	}
	return s
}

func (s reduction) apply(_ string, value int64) int64 {
	if scaled, found := s[value]; found {
		return scaled
	}
	return value
}

// describe reads "1m to 200ms, 5m to 400ms", and is empty if nothing is scaled.
func (s reduction) describe(format func(int64) string) string {
	const shown = 6
	var parts []string
	for _, value := range slices.Sorted(maps.Keys(s)) {
		if len(parts) == shown {
			return strings.Join(parts, ", ") + ", and so on"
		}
		parts = append(parts, format(value)+" to "+format(s[value]))
	}
	return strings.Join(parts, ", ")
}
