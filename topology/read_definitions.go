package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

var (
	managedSections   = namesInFormats(func(format kindFormat) string { return format.list })
	unmanagedSections = []string{"global_parameters", "limits"}
	// repeatedSections say again what an export has elsewhere.
	repeatedSections = []string{"metadata", "limits"}
)

func isExportSection(name string) bool {
	return slices.Contains(managedSections, name) || slices.Contains(unmanagedSections, name)
}

func hasExportSection(root *yaml.Node) bool {
	return slices.ContainsFunc(pairs(root), func(e entry) bool { return isExportSection(e.name) })
}

// definitionsReader reads a RabbitMQ definitions export as the broker's import would.
type definitionsReader struct {
	*reader
	// ownVhost is for objects that name none, as in a single-vhost export.
	ownVhost string
	// unmanaged are the parts that are not read, in order. They may hold secrets.
	unmanaged      []*yaml.Node
	unmanagedNames []string
	// unasked is true while an object is read whose kind the options do not ask for.
	unasked bool
}

// readDefinitions returns the parts of the export that must never be shown.
func (r *reader) readDefinitions(root *yaml.Node) []*yaml.Node {
	d := &definitionsReader{reader: r, ownVhost: cmp.Or(r.options.Vhost, "/")}
	sections := fields{list: r.entries(root, "a definitions export")}
	if e, found := sections.get("original_vhost_name"); found {
		d.ownVhost = r.name(e)
		d.readVhostMetadata(sections, r.vhost(d.ownVhost, r.pos(e.value)))
	}
	if version, err := ParseVersion(cmp.Or(memberText(root, "rabbitmq_version"), memberText(root, "rabbit_version"))); err == nil {
		r.exportedBy = append(r.exportedBy, version)
	}
	for _, section := range sections.list {
		d.readSection(section)
	}
	if len(r.vhosts) == 0 {
		r.vhost(d.ownVhost, r.pos(root))
	}
	d.findFlaws(root)
	if len(d.unmanagedNames) > 0 {
		r.notices = append(r.notices, Problem{
			Rule: ruleSchema, Message: "not managed by rmqtopo, and left out: " + strings.Join(withoutRepeats(d.unmanagedNames), ", "), Pos: Position{File: r.file},
		})
	}
	return d.unmanaged
}

func (d *definitionsReader) readSection(section entry) {
	if !slices.Contains(managedSections, section.name) {
		d.unmanaged = append(d.unmanaged, section.value)
		if meant := suggest.DidYouMean(section.name, managedSections); meant != "" {
			d.notice(section.key, fmt.Sprintf("the broker ignores the section %q", section.name), meant)
		} else if len(section.value.Content) > 0 && !slices.Contains(repeatedSections, section.name) && !isCommentKey(section.name) {
			d.unmanagedNames = append(d.unmanagedNames, section.name)
		}
		return
	}
	if section.value.Kind != yaml.SequenceNode {
		d.unmanaged = append(d.unmanaged, section.value)
	}
	format, _ := findFormat(func(format kindFormat) bool { return format.list == section.name })
	var items []*yaml.Node
	d.readAs(format, section.value, func() { items = d.items(section) })
	if format.kind != KindBinding && !d.admitObjects(section.key, len(items)) {
		return
	}
	for _, item := range items {
		d.readAs(format, item, func() { d.readObject(section.name, d.fieldsOf(item, "an entry of "+section.name), item) })
	}
}

func (d *definitionsReader) fieldsOf(item *yaml.Node, what string) fields {
	before := len(d.problems)
	object := fields{list: d.entries(item, what)}
	object.mistaken = len(d.problems) > before
	object.list = slices.DeleteFunc(object.list, func(e entry) bool {
		return isNull(e.value) || e.name == "auto_delete" && e.value.Value == "undefined" // as 3.13 keeps an omitted one
	})
	return object
}

// readAs runs read on a part that holds objects of one kind. If nobody asked for that kind, a part that
// cannot be read is left out with a notice, and does not keep the rest of the export from being used.
func (d *definitionsReader) readAs(format kindFormat, part *yaml.Node, read func()) {
	if format.asked == nil {
		read()
		return
	}
	problems, steps := len(d.problems), len(d.lastSteps)
	d.unasked = !format.asked(d.options)
	read()
	if len(d.problems) == problems {
		return
	}
	d.source.hide(part)
	if d.unasked {
		problem := d.problems[problems]
		problem.Message = fmt.Sprintf("this %s is left out: %s", display.Kind(format.kind), problem.Message)
		d.notices = append(d.notices, problem)
		d.problems, d.lastSteps = d.problems[:problems], d.lastSteps[:steps]
	}
}

// addExported is addOnce for a kind that may be unasked. Such an object yields to any other of its
// name, and is dropped if nothing else speaks of its vhost.
func addExported[T interface{ declaration() *Declaration }](d *definitionsReader, settings fields, item *yaml.Node, object T, id objectName, list func(*Vhost) *[]T) {
	pos := object.declaration().Pos
	if !d.unasked {
		vhost := d.vhostOf(settings, item)
		addOnce(vhost, list(vhost.Vhost), object, id, pos)
		return
	}
	object.declaration().Unasked = true
	name := d.vhostNameOf(settings)
	d.lastSteps = append(d.lastSteps, func() {
		if vhost := d.byName[name]; vhost != nil && !vhost.has(id) {
			addOnce(vhost, list(vhost.Vhost), object, id, pos)
		}
	})
}

func (d *definitionsReader) vhostNameOf(object fields) string {
	if e, found := object.get("vhost"); found {
		return d.name(e)
	}
	return d.ownVhost
}

// parameterValue returns the entry that holds a parameter's value.
func (d *definitionsReader) parameterValue(object fields, item *yaml.Node, what string) (entry, bool) {
	d.require(object, item, what, "value")
	return object.get("value")
}

// readObject leaves out a parameter whose component is none of the kinds.
func (d *definitionsReader) readObject(list string, object fields, item *yaml.Node) {
	component := ""
	if e, found := object.get("component"); found && list == parametersList {
		component = d.name(e)
	}
	format, isKind := findFormat(func(format kindFormat) bool { return format.list == list && format.component == component })
	if isKind {
		d.readAs(format, item, func() { format.readExported(d, object, item) })
		return
	}
	d.unmanaged = append(d.unmanaged, item)
	d.unmanagedNames = append(d.unmanagedNames, cmp.Or(component, "other")+" parameters")
}

func (d *definitionsReader) readExportedVhost(object fields, item *yaml.Node) {
	name, pos := d.nameOf(object, item, "a vhost")
	d.readVhostMetadata(object, d.vhost(name, pos))
}

func (d *definitionsReader) nameOf(object fields, item *yaml.Node, what string) (string, Position) {
	d.require(object, item, what, "name")
	if e, found := object.get("name"); found {
		return d.name(e), d.pos(e.value)
	}
	return "", d.pos(item)
}

func (d *definitionsReader) vhostOf(object fields, item *yaml.Node) *vhostBuilder {
	if e, found := object.get("vhost"); found {
		return d.vhost(d.name(e), d.pos(e.value))
	}
	return d.vhost(d.ownVhost, d.pos(item))
}

// readVhostMetadata takes each field from `metadata`, or else from beside it.
func (d *definitionsReader) readVhostMetadata(object fields, vhost *vhostBuilder) {
	if metadata, found := object.get("metadata"); found && metadata.value.Kind == yaml.MappingNode {
		object.list = slices.Concat(d.entries(metadata.value, metadata.name), object.list)
	}
	for _, name := range []string{"description", "tags", "default_queue_type"} {
		// 3.13 writes a field that is not set as "undefined".
		if e, found := object.get(name); found && !isNull(e.value) && e.value.Value != "undefined" {
			d.readVhostSetting(e, vhost)
		}
	}
}

// noticeMisspelling warns of a field that the broker would pass over in silence.
func (d *definitionsReader) noticeMisspelling(e entry, known ...string) {
	if slices.Contains(known, e.name) {
		return
	}
	if meant := suggest.DidYouMean(e.name, known); meant != "" {
		d.notice(e.key, fmt.Sprintf("the broker ignores the field %q", e.name), meant)
	}
}

func (d *definitionsReader) readExportedExchange(object fields, item *yaml.Node) {
	exchange := &Exchange{Durable: true}
	exchange.Name, exchange.Pos = d.nameOf(object, item, "an exchange")
	d.require(object, item, "an exchange", "type")
	for _, e := range object.list {
		switch e.name {
		case "type":
			exchange.Type = ExchangeType(d.name(e))
			exchange.remark(e.name, d.pos(e.value))
		case "durable":
			d.readFlag(e, &exchange.Durable, &exchange.Declaration)
		case "auto_delete":
			d.readFlag(e, &exchange.AutoDelete, &exchange.Declaration)
		case "internal":
			d.readFlag(e, &exchange.Internal, &exchange.Declaration)
		case "arguments":
			exchange.Arguments = d.table(e, &exchange.Declaration, e.name)
		case "description":
			d.readNote(e, &exchange.Declaration)
		default:
			d.noticeMisspelling(e, "vhost", "durable", "auto_delete", "internal", "arguments")
		}
	}
	// An import creates no amq.* exchange: the broker or one of its plugins does.
	exchange.External = facts.IsBrokerName(exchange.Name)
	if vhost := d.vhostOf(object, item); !exchange.Builtin() {
		vhost.addExchange(exchange)
	}
}

func (d *definitionsReader) readExportedQueue(object fields, item *yaml.Node) {
	queue := &Queue{Durable: true}
	queue.Name, queue.Pos = d.nameOf(object, item, "a queue")
	for _, e := range object.list {
		switch e.name {
		case "durable":
			d.readFlag(e, &queue.Durable, &queue.Declaration)
		case "auto_delete":
			d.readFlag(e, &queue.AutoDelete, &queue.Declaration)
		case "arguments":
			queue.Arguments = d.table(e, &queue.Declaration, e.name)
		case "description":
			d.readNote(e, &queue.Declaration)
		default:
			d.noticeMisspelling(e, "vhost", "durable", "auto_delete", "arguments")
		}
	}
	d.liftQueueType(queue)
	if e, found := object.get("type"); found && queue.Type == "" && e.value.Value != string(Classic) {
		d.notice(e.value, "an import ignores a queue's type field", `put "x-queue-type" in its arguments`)
	}
	if vhost := d.vhostOf(object, item); !isServerNamed(queue.Name) {
		vhost.addQueue(queue)
	}
}

// isServerNamed recognises a queue that belonged to a connection, which an import skips.
func isServerNamed(queue string) bool { return strings.HasPrefix(queue, facts.ServerNamedPrefix) }

func (d *definitionsReader) readExportedBinding(object fields, item *yaml.Node) {
	binding := &Binding{Declaration: Declaration{Pos: d.pos(item)}}
	d.require(object, item, "a binding", "source", "destination", "destination_type", "routing_key")
	for _, e := range object.list {
		switch e.name {
		case "source":
			binding.Source = d.name(e)
			binding.mark("exchange", "", d.pos(e.value))
		case "destination":
			binding.Destination = d.name(e)
			binding.mark(e.name, "", d.pos(e.value))
		case "destination_type":
			binding.DestinationKind = Kind(d.choice(e, string(KindQueue), string(KindExchange)))
		case "routing_key":
			binding.Key, binding.Pos = d.name(e), d.pos(e.value)
		case "arguments":
			binding.Arguments = d.table(e, &binding.Declaration, e.name)
		case "description":
			d.readNote(e, &binding.Declaration)
		default:
			d.noticeMisspelling(e, "vhost", "arguments")
		}
	}
	// Every queue has the binding from the default exchange by its own name.
	implicit := binding.Source == "" && binding.Key == binding.Destination
	if vhost := d.vhostOf(object, item); binding.DestinationKind != KindQueue || !implicit && !isServerNamed(binding.Destination) {
		vhost.Bindings = append(vhost.Bindings, binding)
	}
}
