package validate

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// The edits that a user would make, in the terms of the fixes.

func (m *mending) names() []string { return append([]string{m.Finding.Name}, m.Finding.Also...) }

func (m *mending) eachQueue(edit func(*topology.QueueSettings)) {
	for _, name := range m.names() {
		edit(m.resolved.Queue(name))
	}
}

func (m *mending) eachExchange(edit func(*topology.ExchangeSettings)) {
	for _, name := range m.names() {
		edit(m.resolved.Exchange(name))
	}
}

// said returns the groups of a pattern in the finding's message.
func (m *mending) said(pattern string) []string {
	m.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(m.Finding.Message)
	if match == nil {
		m.t.Fatalf("%s does not match %s", pattern, describe(m.Finding))
	}
	for i, group := range match {
		if text, err := strconv.Unquote(group); err == nil {
			match[i] = text
		}
	}
	return match[1:]
}

// faultOf is the survey's first of that kind which passes the test.
func (m *mending) faultOf(test func(fault.Fault) bool) fault.Fault {
	faults := simulate.New(m.resolved).Survey().Faults
	return faults[slices.IndexFunc(faults, test)]
}

func (m *mending) newName() string {
	m.added++
	return fmt.Sprint("added", m.added)
}

// newQueue adds a plain queue to a vhost.
func (m *mending) newQueue(vhost *topology.Vhost) string {
	queue := &topology.Queue{Name: m.newName(), Type: topology.Classic, Durable: true}
	vhost.Queues = append(vhost.Queues, queue)
	return queue.Name
}

func (m *mending) bindNewQueue(vhost *topology.Vhost, exchange, key string) {
	vhost.Bindings = append(vhost.Bindings, &topology.Binding{Source: exchange, Key: key, Destination: m.newQueue(vhost), DestinationKind: topology.KindQueue})
}

// newFanout adds one with a queue.
func (m *mending) newFanout() string {
	exchange := &topology.Exchange{Name: m.newName(), Type: topology.Fanout, Durable: true}
	m.Exchanges = append(m.Exchanges, exchange)
	m.bindNewQueue(m.Vhost, exchange.Name, "")
	return exchange.Name
}

func withEntry(table topology.Table, key string, value any) topology.Table {
	edited := topology.Table{}
	maps.Copy(edited, table)
	if edited[key] = value; value == nil {
		delete(edited, key)
	}
	return edited
}

// set gives the queue a setting, and takes it from its policies. Nil removes it.
func set(q *topology.QueueSettings, key string, value any) {
	q.Arguments = withEntry(q.Arguments, "x-"+key, value)
	for _, policy := range []*topology.Policy{q.Policy.Winner, q.OperatorPolicy.Winner} {
		if policy != nil {
			policy.Definition = withEntry(policy.Definition, key, nil)
		}
	}
}

func setAlternate(x *topology.ExchangeSettings, alternate any) {
	x.Arguments = withEntry(x.Arguments, "alternate-exchange", alternate)
	if policy := x.Policy.Winner; policy != nil && alternate == nil {
		policy.Definition = withEntry(policy.Definition, "alternate-exchange", nil)
	}
}

func deadLetterTo(q *topology.QueueSettings, target string) {
	set(q, "dead-letter-exchange", "")
	set(q, "dead-letter-routing-key", target)
}

func (m *mending) keepDeadLetters(q *topology.QueueSettings) { deadLetterTo(q, m.newQueue(m.Vhost)) }

func liftDeliveryLimit(q *topology.QueueSettings) {
	set(q, "delivery-limit", nil)
	q.UnlimitedDeliveries = q.Type == topology.Quorum
}

func removeLimits(q *topology.QueueSettings) {
	for _, key := range []string{"message-ttl", "max-length", "max-length-bytes"} {
		set(q, key, nil)
	}
}

func (m *mending) binding() *topology.Binding {
	return m.Bindings[slices.IndexFunc(m.Bindings, func(b *topology.Binding) bool { return b.String() == m.Finding.Name })]
}

func (m *mending) removeBinding() {
	gone := m.binding()
	m.Bindings = slices.DeleteFunc(m.Bindings, func(b *topology.Binding) bool { return b == gone })
}

func (m *mending) policy(name string) *topology.Policy {
	policies := slices.Concat(m.Policies, m.OperatorPolicies)
	return policies[slices.IndexFunc(policies, func(p *topology.Policy) bool { return p.Name == name })]
}

func (m *mending) shovel() *topology.Shovel {
	return m.Shovels[slices.IndexFunc(m.Shovels, func(s *topology.Shovel) bool { return s.Name == m.Finding.Name })]
}

func (m *mending) publisher() *topology.Publisher {
	return m.Publishers[slices.IndexFunc(m.Publishers, func(p *topology.Publisher) bool { return p.Name == m.Finding.Name })]
}

func (m *mending) permission(user string) *topology.Permission {
	return m.Permissions[slices.IndexFunc(m.Permissions, func(p *topology.Permission) bool { return p.User == user })]
}

func declareExternal(vhost *topology.Vhost, kind, name string) {
	if kind == "queue" {
		vhost.Queues = append(vhost.Queues, &topology.Queue{Name: name, Type: topology.Classic, Durable: true, External: true})
	} else {
		vhost.Exchanges = append(vhost.Exchanges, &topology.Exchange{Name: name, Durable: true, External: true})
	}
}

// rewrite replaces the first match of a pattern from the finding's place on, and reads the file again.
func (m *mending) rewrite(pattern, replacement string) {
	lines := strings.SplitAfter(m.source, "\n")
	start := len(strings.Join(lines[:m.Finding.Pos.Line-1], "")) + len(string([]rune(lines[m.Finding.Pos.Line-1])[:m.Finding.Pos.Column-1]))
	place := regexp.MustCompile(pattern).FindStringIndex(m.source[start:])
	m.source = m.source[:start+place[0]] + replacement + m.source[start+place[1]:]
	m.all = parseAll(m.t, m.source)
}

// valueHere matches the scalar at a finding's place.
const valueHere = `^(?:"[^"]*"|'[^']*'|[^\s,:\]}]+)`
