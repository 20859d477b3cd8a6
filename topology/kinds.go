package topology

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// kindFormat says how one kind of object is read, written and checked. A function is nil where
// the kind has no such form.
//
// Readers and exporters can reach every vhost, so a kind that belongs to the cluster can be checked
// for repeats across them, and be exported once.
type kindFormat struct {
	kind Kind

	// section is the kind's key in a topology file. It is empty for what is written elsewhere.
	section string
	read    func(d *documentReader, section entry)
	write   func(w *objectWriter) *yaml.Node

	// list is the kind's list in a definitions export. In the list of parameters, component picks its entries.
	list, component string
	readExported    func(d *definitionsReader, object fields, item *yaml.Node)
	export          func(d *exportedDefinitions, t *Topology)

	// asked is set for a kind that is taken over from an export only if the options say so.
	asked func(Options) bool

	// refuse reports what the broker would not accept.
	refuse func(c *refusalCheck, r *Resolved)
}

// parametersList is where a definitions export keeps operator policies, and the objects of plugins.
const parametersList = "parameters"

// kindFormats is in the order in which a file is written.
var kindFormats = []kindFormat{
	{
		kind: KindVhost, // It is the head of a document.
		list: "vhosts", readExported: (*definitionsReader).readExportedVhost, export: inEachVhost((*exportedDefinitions).addVhost),
		refuse: (*refusalCheck).checkVhost,
	},
	{
		kind: KindExchange, section: "exchanges", read: byName((*documentReader).readExchange), write: (*objectWriter).exchanges,
		list: "exchanges", readExported: (*definitionsReader).readExportedExchange, export: inEachVhost((*exportedDefinitions).addExchanges),
		refuse: (*refusalCheck).checkExchanges,
	},
	{
		kind: KindQueue, section: "queues", read: byName((*documentReader).readQueue), write: (*objectWriter).queues,
		list: "queues", readExported: (*definitionsReader).readExportedQueue, export: inEachVhost((*exportedDefinitions).addQueues),
		refuse: (*refusalCheck).checkQueues,
	},
	{
		kind: KindBinding, // It is written on its destination.
		list: "bindings", readExported: (*definitionsReader).readExportedBinding, export: inEachVhost((*exportedDefinitions).addBindings),
		refuse: (*refusalCheck).checkBindings,
	},
	policyFormat,
	operatorPolicyFormat,
	userFormat,
	permissionFormat,
	topicPermissionFormat,
	limitFormat,
	shovelFormat,
	upstreamFormat,
	upstreamSetFormat,
	{kind: KindPublisher, section: "publishers", read: byName((*documentReader).readPublisher), write: (*objectWriter).publishers},
	{kind: KindTest, section: "tests", read: (*documentReader).readTests, write: (*objectWriter).tests},
}

// byName reads a section that maps names to objects.
func byName(read func(*documentReader, entry)) func(*documentReader, entry) {
	return func(d *documentReader, section entry) {
		entries := d.entries(section.value, section.name)
		if !d.admitObjects(section.key, len(entries)) {
			return
		}
		for _, e := range entries {
			if e, exists := d.changedObject(section.name, e); exists {
				read(d, e)
			}
		}
	}
}

func inEachVhost(export func(*exportedDefinitions, *Vhost)) func(*exportedDefinitions, *Topology) {
	return func(d *exportedDefinitions, t *Topology) {
		for _, vhost := range t.Vhosts {
			export(d, vhost)
		}
	}
}

func withAccess(o Options) bool { return o.WithAccess }
func withLinks(o Options) bool  { return o.WithLinks }

// asked leaves out the objects that are [Declaration].Unasked.
func asked[T interface{ declaration() *Declaration }](objects []T) []T {
	return slices.DeleteFunc(slices.Clone(objects), func(object T) bool { return object.declaration().Unasked })
}

func findFormat(test func(kindFormat) bool) (kindFormat, bool) {
	i := slices.IndexFunc(kindFormats, test)
	if i < 0 {
		return kindFormat{}, false
	}
	return kindFormats[i], true
}

// namesInFormats returns each name once, without the empty one.
func namesInFormats(name func(kindFormat) string) []string {
	var names []string
	for _, format := range kindFormats {
		if name(format) != "" {
			names = append(names, name(format))
		}
	}
	return withoutRepeats(names)
}
