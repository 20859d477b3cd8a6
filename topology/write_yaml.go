package topology

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// YAML writes the topology as a person would: one document a vhost, sorted, with named
// settings and units, and without what is the default. [Parse] reads it back to the same
// objects. A binding whose destination is not declared is written on an external stub.
// It writes no password, no hash, and no credentials of a URI.
func (t *Topology) YAML() ([]byte, error) { return t.writeYAML(false) }

// FlatYAML is [Topology.YAML] for a topology that was written by hand. It also keeps a default that the
// input states, as a plan holds the broker to that and leaves an omitted one alone.
func (t *Topology) FlatYAML() ([]byte, error) { return t.writeYAML(true) }

func (t *Topology) writeYAML(keepsStated bool) ([]byte, error) {
	var out bytes.Buffer
	for i, vhost := range sortedByName(t.Vhosts, func(v *Vhost) string { return v.Name }) {
		if i > 0 {
			out.WriteString("\n---\n")
		}
		// Each part is encoded alone, as the encoder cannot leave a blank line.
		for j, part := range newObjectWriter(vhost, keepsStated).documentParts(t.Cluster) {
			if j > 0 {
				out.WriteString("\n")
			}
			encoder := yaml.NewEncoder(&out)
			encoder.SetIndent(2)
			if err := cmp.Or(encoder.Encode(part.Node), encoder.Close()); err != nil {
				return nil, fmt.Errorf("writing vhost %q: %w", vhost.Name, err)
			}
		}
	}
	return out.Bytes(), nil
}

func sortedByName[T any](objects []T, name func(T) string) []T {
	return slices.SortedFunc(slices.Values(objects), func(a, b T) int { return cmp.Compare(name(a), name(b)) })
}

func (w *objectWriter) documentParts(cluster string) []mapping {
	vhost := w.Vhost
	head := blockMapping()
	head.add("version", plainNode(formatVersion))
	head.add("vhost", w.vhostNode())
	head.addUnlessEmpty(clusterField, textNode(cluster))
	if v := vhost.Version; v.Supported() || facts.IsNewerThanKnown(v) {
		head.add("rabbitmq", textNode(v.series().String()))
	}
	parts := []mapping{head}
	section := func(name string, value *yaml.Node) {
		part := blockMapping()
		part.addUnlessEmpty(name, value)
		if len(part.Content) > 0 {
			parts = append(parts, part)
		}
	}
	for _, format := range kindFormats {
		if format.write != nil {
			section(format.section, format.write(w))
		}
	}

	rules, lint, prune := blockMapping(), blockMapping(), blockMapping()
	for _, name := range slices.Sorted(maps.Keys(vhost.LintRules)) {
		rules.add(name, textNode(vhost.LintRules[name]))
	}
	lint.addUnlessEmpty("rules", rules.Node)
	section("lint", lint.Node)
	prune.addUnlessEmpty("only", textsNode(vhost.Prune.Only))
	prune.addUnlessEmpty("except", textsNode(vhost.Prune.Except))
	if vhost.Prune.Kinds != nil {
		kinds := textsNode(nil)
		for _, kind := range vhost.Prune.Kinds {
			kinds.Content = append(kinds.Content, textNode(string(kind)))
		}
		prune.add("kinds", kinds)
	}
	section("prune", prune.Node)
	return parts
}

func (w *objectWriter) vhostNode() *yaml.Node {
	vhost, m := w.Vhost, blockMapping()
	m.add("name", textNode(vhost.Name))
	m.addNotes(&vhost.Declaration)
	if w.keepsStated && vhost.HasDescription && vhost.Description == "" {
		m.add("description", textNode(""))
	}
	if len(vhost.Tags) > 0 || w.keepsStated && vhost.Tags != nil {
		m.add("tags", textsNode(vhost.Tags))
	}
	if vhost.DefaultQueueType != Classic || w.keepsStated {
		m.addUnlessEmpty("default_queue_type", textNode(string(vhost.DefaultQueueType)))
	}
	m.addUnlessEmpty("limits", limitsNode(vhost, ""))
	if len(m.Content) == 2 {
		return m.Content[1]
	}
	return m.Node
}

func (w *objectWriter) publishers() *yaml.Node {
	all := blockMapping()
	for _, publisher := range sortedByName(w.Vhost.Publishers, func(p *Publisher) string { return p.Name }) {
		m := flowMapping()
		m.add("exchange", textNode(publisher.Exchange))
		m.addKeys(publisher.Keys)
		m.addUnlessEmpty("headers", valueNode(publisher.Headers))
		m.addFlag("mandatory", publisher.Mandatory, false)
		m.addUnlessEmpty("user", textNode(publisher.User))
		m.addNotes(&publisher.Declaration)
		all.add(publisher.Name, m.Node)
	}
	return all.Node
}

func (w *objectWriter) tests() *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, test := range w.Vhost.Tests {
		m := blockMapping()
		m.add("name", textNode(test.Name))
		m.addNotes(&test.Declaration)
		m.add("publish", messageNode(test.Scenario.Message))
		m.addUnlessEmpty("reject", countsNode(test.Scenario.Reject))
		m.addUnlessEmpty("requeue", countsNode(test.Scenario.Requeue))
		m.addUnlessEmpty("full", textsNode(test.Scenario.Full))
		m.addUnlessEmpty("ack", textsNode(test.Scenario.Ack))
		m.add("expect", expectationNode(test.Expect))
		list.Content = append(list.Content, m.Node)
	}
	return list
}

func messageNode(message Message) *yaml.Node {
	m := flowMapping()
	m.add("exchange", textNode(message.Exchange))
	m.addKeys([]string{message.Key})
	m.addUnlessEmpty("headers", valueNode(message.Headers))
	m.addFlag("mandatory", message.Mandatory, false)
	m.addNumber("expiration", message.ExpirationMillis, units.FormatDuration)
	m.addNumber("priority", message.Priority, decimal)
	if message.User != "" {
		m.add("user", textNode(message.User))
	}
	return m.Node
}

func countsNode(counts map[string]int) *yaml.Node {
	m := flowMapping()
	for _, queue := range slices.Sorted(maps.Keys(counts)) {
		if counts[queue] == EveryTime {
			m.add(queue, plainNode("always"))
		} else {
			m.add(queue, plainNode(strconv.Itoa(counts[queue])))
		}
	}
	return m.Node
}

func expectationNode(expect Expectation) *yaml.Node {
	m := flowMapping()
	m.addUnlessEmpty("publish", textNode(expect.Publish))
	if expect.Routed != nil {
		m.add("routed", textsNode(expect.Routed))
	}
	if expect.Queues != nil {
		m.add("queues", textsNode(expect.Queues))
	}
	m.addUnlessEmpty("reason", textNode(expect.Reason))
	m.addNumber("after", expect.AfterMillis, units.FormatDuration)
	return m.Node
}
