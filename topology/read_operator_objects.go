package topology

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// translation turns one checked manifest into what the operator would declare.
type translation struct {
	*operatorReader
	m *manifest
	d *definitionsReader
}

// translate is told whether anything but users, permissions and links has declared a vhost.
func (o *operatorReader) translate(m *manifest, d *definitionsReader, hasVhosts bool) {
	t := translation{o, m, d}
	if variable := findNode(member(m.root, "spec"), func(node *yaml.Node) bool { return strings.Contains(node.Value, "${") }); variable != nil {
		o.remark(m.pos(variable), "${...} is plain text in a manifest", "if a tool fills it in, read what that tool prints")
	}
	if m.format().asked != nil && !t.hasHome(hasVhosts) {
		return
	}
	switch body := m.spec.sent(); m.kind.declares {
	case KindVhost:
		t.readVhost(body)
	case KindQueue:
		t.readQueue(body)
	case KindBinding:
		t.readBinding(body)
	case KindOperatorPolicy:
		t.readOperatorPolicy(body)
	case KindUser:
		t.readUser(body)
	case KindPermission, KindTopicPermission:
		t.readPermission(body)
	case KindShovel:
		t.readShovel(body)
	case KindUpstream:
		t.readUpstream(body)
	default:
		if m.kindName() == superStreamKind {
			t.readSuperStream()
		} else {
			t.declare(m.kind.declares, body)
		}
	}
}

// declare hands an object to the reader of exports. The fields in identity tell it from others of its kind and vhost.
func (t translation) declare(kind Kind, body fields, identity ...string) {
	if kind == KindBinding || !t.repeats(kind, body, identity...) {
		format, _ := findFormat(func(format kindFormat) bool { return format.kind == kind })
		format.readExported(t.d, body, t.m.spec.at)
	}
}

func (t translation) repeats(kind Kind, body fields, identity ...string) bool {
	var names []string
	for _, field := range append(identity, "name") {
		if e, found := body.get(field); found {
			names = append(names, e.value.Value)
		}
	}
	return t.isRepeat(t.m, declaredName{t.m.spec.text("vhost"), objectName{kind, strings.Join(names, "\x00")}}, body)
}

// with returns the object with a field that the manifest does not write, unless it has that one.
func (t translation) with(body fields, name string, value *yaml.Node) fields {
	if !body.has(name) {
		body.list = append(slices.Clone(body.list), entryAt(value, name, value))
	}
	return body
}

func (t translation) readVhost(body fields) {
	if t.repeats(KindVhost, body) {
		return
	}
	t.d.readExportedVhost(body, t.m.spec.at)
	if tracing, found := t.m.spec.get("tracing"); found && t.m.boolean(tracing) {
		t.m.notice(tracing.key, "tracing is not managed by rmqtopo, and is left out", "")
	}
	if limits, found := body.get("limits"); found {
		name, _ := body.get("name")
		parameter := fields{list: []entry{entryAt(name.key, "vhost", name.value), entryAt(limits.key, "value", limits.value)}}
		t.d.readAs(limitFormat, limits.value, func() { t.d.readExportedLimits(parameter, limits.value) })
	}
}

// readQueue lets `type` replace an x-queue-type among the arguments, as the operator does.
func (t translation) readQueue(body fields) {
	at := t.m.spec.at
	if queueType, found := t.m.spec.get("type"); found {
		given, _ := body.get("arguments")
		arguments := fields{list: pairs(given.value)}
		if other, found := arguments.get(facts.QueueTypeArgument); found && other.value.Value != queueType.value.Value {
			t.m.notice(other.key, fmt.Sprintf("the operator replaces this with the queue's type, %s", display.Name(queueType.value.Value)), "remove one of them")
		}
		arguments.list = slices.DeleteFunc(arguments.list, func(e entry) bool { return e.name == facts.QueueTypeArgument })
		arguments.list = append(arguments.list, entryAt(queueType.value, facts.QueueTypeArgument, queueType.value))
		body.list = slices.DeleteFunc(body.list, func(e entry) bool { return e.name == "arguments" })
		body = t.with(body, "arguments", mappingAt(at, arguments.list))
	}
	// The operator fills in the default when the object is created, so one from a cluster that lacks it is older than that default.
	isStored := member(t.m.root, "metadata", "uid") != nil
	if !body.has("durable") && !isStored {
		t.remark(t.m.pos(at), "this queue does not give `durable`, and is read as durable, as by the operator since 1.20; earlier ones declare it transient", "write `durable`")
	}
	t.declare(KindQueue, t.with(body, "durable", plainAt(at, strconv.FormatBool(!isStored))))
}

func (t translation) readBinding(body fields) {
	at := t.m.spec.at
	if !body.has("destination_type") {
		t.m.notice(at, "this binding has no destinationType, so the operator binds to an exchange", "write `destinationType: queue` if it is a queue")
	}
	body = t.with(body, "destination_type", textAt(at, string(KindExchange)))
	t.declare(KindBinding, t.with(body, "routing_key", textAt(at, "")))
}

func (t translation) readOperatorPolicy(body fields) {
	if !t.repeats(KindOperatorPolicy, body) {
		t.d.readExportedPolicy(body, body, t.m.spec.at, KindOperatorPolicy)
	}
}

// readSuperStream declares a direct exchange, and a stream with a binding for each partition.
func (t translation) readSuperStream() {
	name := member(t.m.root, "metadata", "name")
	if name == nil {
		t.m.fail(t.m.root, "a SuperStream needs `metadata.name`, after which its exchange and its streams are named", "")
		return
	}
	if given, _ := t.m.spec.get("name"); given.value.Value != name.Value {
		t.m.notice(given.value, fmt.Sprintf("the operator names a super stream after metadata.name, so this one is %s", display.Name(name.Value)), "make both names the same")
	}
	vhost, _ := t.m.spec.get("vhost")
	object := func(at *yaml.Node, texts ...string) fields {
		body := fields{list: []entry{vhost}}
		for pair := range slices.Chunk(texts, 2) {
			body.list = append(body.list, entryAt(at, pair[0], plainAt(at, pair[1])))
		}
		return body
	}
	arguments := func(at *yaml.Node, name, value string) *yaml.Node {
		return mappingAt(at, []entry{entryAt(at, name, plainAt(at, value))})
	}
	t.declare(KindExchange, object(name, "name", name.Value, "type", string(Direct), "durable", "true", "auto_delete", "false"))
	for i, key := range t.partitionKeys() {
		stream := name.Value + "-" + key.Value
		queue := object(key, "name", stream, "durable", "true", "auto_delete", "false")
		t.declare(KindQueue, t.with(queue, "arguments", arguments(key, facts.QueueTypeArgument, string(Stream))))
		binding := object(key, "source", name.Value, "destination", stream, "destination_type", string(KindQueue), "routing_key", key.Value)
		t.declare(KindBinding, t.with(binding, "arguments", arguments(key, partitionOrderArgument, strconv.Itoa(i))))
	}
}

const (
	partitionOrderArgument = "x-stream-partition-order"
	// valuesPerPartition is what a stream and its binding count against a file's budget.
	valuesPerPartition = 20
)

// partitionKeys numbers the partitions unless the manifest names them.
func (t translation) partitionKeys() (keys []*yaml.Node) {
	partitions, _ := t.m.spec.get("partitions")
	count := t.m.integer(partitions)
	given, _ := t.m.spec.get("routingKeys")
	switch named := elements(given.value); {
	case count < 1:
		t.m.fail(partitions.value, "a super stream needs at least one partition", "")
	case len(named) > 0 && int64(len(named)) != count:
		t.m.fail(given.key, fmt.Sprintf("the operator refuses %s for %s", display.Count(len(named), "routing key"), display.Count(count, "partition")), "give one key for each of `partitions`")
	case len(named) > 0:
		return named
	case t.m.spend(partitions.value, int(min(count, maxAliasedValues))*valuesPerPartition):
		for i := range count {
			keys = append(keys, plainAt(partitions.value, decimal(i)))
		}
	}
	return keys
}
