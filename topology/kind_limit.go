package topology

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// Limits are written on their vhost or their user. An export has a vhost's among the parameters.
var limitFormat = kindFormat{
	kind: KindLimit,
	list: parametersList, component: facts.LimitsComponent, readExported: (*definitionsReader).readExportedLimits,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		if limits := limitsOf(v, ""); len(limits) > 0 {
			d.addParameter(v.Name, facts.LimitsComponent, "limits", limits)
		}
	}),
	asked: withAccess,
}

const unlimited = "unlimited"

func limitField(name string) string { return strings.ReplaceAll(name, "-", "_") }

func limitFields(names []string) (fields []string) {
	for _, name := range names {
		fields = append(fields, limitField(name))
	}
	return fields
}

// readLimits reads those of a user or, for "", of the vhost.
func (r *reader) readLimits(section entry, user string) (limits []*Limit) {
	known := facts.UserLimits()
	if user == "" {
		known = facts.VhostLimits()
	}
	if r.ownFormat {
		known = limitFields(known)
	} else if section.value.Kind == yaml.SequenceNode && len(section.value.Content) == 0 {
		return nil // Old exports write an empty table as [].
	}
	for _, e := range r.fields(section.value, "limits", known).list {
		limit := &Limit{Declaration: Declaration{Pos: r.pos(e.key)}, User: user, Name: strings.ReplaceAll(e.name, "_", "-"), Value: -1}
		if text, _ := r.text(e); !strings.EqualFold(text, unlimited) && !r.optsOut(e) {
			limit.Value = max(r.parsed(e, units.ParseInteger, "write a number, or unlimited"), -1)
		}
		limits = append(limits, limit)
	}
	return limits
}

func (d *definitionsReader) readExportedLimits(object fields, item *yaml.Node) {
	value, found := d.parameterValue(object, item, "a vhost's limits")
	if !found {
		return
	}
	for _, limit := range d.readLimits(value, "") {
		addExported(d, object, item, limit, objectName{KindLimit, limit.ID()}, func(v *Vhost) *[]*Limit { return &v.Limits })
	}
}

// limitsOf gives those of a user or, for "", of the vhost.
func limitsOf(vhost *Vhost, user string) map[string]int64 {
	values := map[string]int64{}
	for _, limit := range vhost.Limits {
		if limit.User == user && !limit.Unasked {
			values[limit.Name] = limit.Value
		}
	}
	return values
}

func limitsNode(vhost *Vhost, user string) *yaml.Node {
	m, values := flowMapping(), limitsOf(vhost, user)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text := decimal(values[name])
		if values[name] < 0 {
			text = unlimited
		}
		m.add(limitField(name), plainNode(text))
	}
	return m.Node
}
