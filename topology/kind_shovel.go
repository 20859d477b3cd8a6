package topology

import (
	"fmt"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

var shovelFormat = kindFormat{
	kind: KindShovel, section: "shovels", read: byName((*documentReader).readShovel), write: (*objectWriter).shovels,
	list: parametersList, component: facts.ShovelComponent, readExported: (*definitionsReader).readExportedShovel,
	export: inEachVhost(func(d *exportedDefinitions, v *Vhost) {
		for _, shovel := range asked(v.Shovels) {
			if !shovel.External {
				d.addParameter(v.Name, facts.ShovelComponent, shovel.Name, shovel.BrokerValue(v.Name))
			}
		}
	}),
	asked: withLinks, refuse: (*refusalCheck).checkShovels,
}

var (
	shovelFields    = slices.Concat([]string{"from", "to", "options", "external"}, noteFields)
	shovelEndFields = slices.Concat([]string{"queue", "exchange", "key"}, locationFields)

	// fieldOfSide and fieldOfEndKey say where a file has what the broker keeps under a side's keys.
	fieldOfSide   = map[setting.ShovelSide]string{setting.Source: "from", setting.Destination: "to"}
	fieldOfEndKey = map[string]string{setting.EndURI: uriField, setting.EndQueue: "queue", setting.EndExchange: "exchange", setting.EndKey: "key"}
)

func (d *documentReader) readShovel(named entry) {
	settings := d.fields(named.value, "a shovel", shovelFields)
	d.require(settings, named.key, fmt.Sprintf("shovel %q", named.name), "from", "to")
	shovel := &Shovel{Name: named.name, External: d.isExternal(settings), Declaration: Declaration{Pos: d.pos(named.key)}}
	for _, e := range settings.list {
		switch e.name {
		case "from":
			shovel.From = d.readShovelEnd(e, shovel)
		case "to":
			shovel.To = d.readShovelEnd(e, shovel)
		case "options":
			shovel.Options = d.readOptions(e, &shovel.Declaration, fieldOfShovelKey)
		default:
			d.readNote(e, &shovel.Declaration)
		}
	}
	addOnce(d.vhost, &d.vhost.Shovels, shovel, objectName{KindShovel, shovel.Name}, shovel.Pos)
}

func fieldOfShovelKey(key string) string {
	for side, end := range fieldOfSide {
		if rest, found := strings.CutPrefix(key, string(side)); found && fieldOfEndKey[rest] != "" {
			return end + "." + fieldOfEndKey[rest]
		}
	}
	return ""
}

// readShovelEnd records places as At("to", "exchange").
func (r *reader) readShovelEnd(section entry, shovel *Shovel) (end ShovelEnd) {
	settings := r.fields(section.value, section.name, shovelEndFields)
	shovel.mark(section.name, "", r.pos(section.key))
	end.Location, _ = r.readLocation(settings, &shovel.Declaration, section.name, facts.ShovelDefaultVhost)
	r.atMostOne(settings, "queue", "exchange")
	r.atMostOne(settings, "queue", "key")
	for _, e := range settings.list {
		switch e.name {
		case "queue":
			end.Queue = r.name(e)
		case "exchange":
			end.Exchange = new(r.name(e))
		case "key":
			end.Key = new(r.routingKey(e))
		default:
			continue
		}
		shovel.mark(section.name, e.name, r.pos(e.value))
	}
	return end
}

func (d *definitionsReader) readExportedShovel(object fields, item *yaml.Node) {
	var declaration Declaration
	name, pos := d.nameOf(object, item, "a shovel")
	value := d.readExportedValue(object, item, "a shovel", &declaration, setting.Source.Key(setting.EndURI), setting.Destination.Key(setting.EndURI))
	shovel := ShovelFromBroker(name, value)
	shovel.Declaration = declaration
	shovel.Pos = pos
	d.addExportedShovel(object, item, shovel)
}

// addExportedShovel takes a shovel whose places are recorded under the broker's keys.
func (d *definitionsReader) addExportedShovel(object fields, item *yaml.Node, shovel *Shovel) {
	for side, end := range fieldOfSide {
		for key, field := range fieldOfEndKey {
			shovel.mark(end, field, shovel.At("options", side.Key(key)))
		}
	}
	addExported(d, object, item, shovel, objectName{KindShovel, shovel.Name}, func(v *Vhost) *[]*Shovel { return &v.Shovels })
}

func (w *objectWriter) shovels() *yaml.Node {
	all := blockMapping()
	for _, shovel := range sortedByName(asked(w.Vhost.Shovels), func(s *Shovel) string { return s.Name }) {
		m := blockMapping()
		m.addNotes(&shovel.Declaration)
		m.addFlag("external", shovel.External, false)
		m.add("from", w.shovelEnd(shovel.From))
		m.add("to", w.shovelEnd(shovel.To))
		m.addUnlessEmpty("options", tableNode(shovel.Options))
		all.add(shovel.Name, m.Node)
	}
	return all.Node
}

func (w *objectWriter) shovelEnd(end ShovelEnd) *yaml.Node {
	m := flowMapping()
	m.addLocation(end.Location, w.Vhost.Name, facts.ShovelDefaultVhost)
	m.addUnlessEmpty("queue", textNode(end.Queue))
	if end.Exchange != nil {
		m.add("exchange", textNode(*end.Exchange))
	}
	if end.Key != nil {
		m.add("key", textNode(*end.Key))
	}
	return m.Node
}

func (c *refusalCheck) checkShovels(r *Resolved) {
	for _, shovel := range r.Vhost.Shovels {
		if shovel.External {
			continue
		}
		c.on(KindShovel, shovel.Name, &shovel.Declaration).checkName()
		c.checkOptions(shovel.Options, setting.ShovelOptions(shovel.Options, c.version))
		c.checkShovelArguments(shovel)
		c.checkShovelEnd(shovel, setting.Source)
		c.checkShovelEnd(shovel, setting.Destination)
	}
}

func (c *refusalCheck) checkShovelArguments(shovel *Shovel) {
	checks := setting.ShovelArgumentValues(c.version)
	for _, key := range shovel.Options.Keys() {
		switch check := checks[key]; {
		case check == nil:
		case facts.ShovelArgumentsChecked.In(c.version):
			c.checkValue("options", key, shovel.Options[key], check)
		default:
			if wanted, fix := check(shovel.Options[key]); wanted != "" {
				c.refuseMaybe(shovel.At("options", key), key+" must be "+wanted+", or the shovel is stored and fails when it comes to use them", fix)
			}
		}
	}
}

func (c *refusalCheck) checkShovelEnd(shovel *Shovel, side setting.ShovelSide) {
	end, field, address := shovel.ends()[side], fieldOfSide[side], side.Key(setting.EndAddress)
	namesObject := end.Queue != "" || end.Exchange != nil
	switch overAMQP10 := side.ProtocolIn(shovel.Options) == setting.AMQP10; {
	case overAMQP10 && (namesObject || end.Key != nil || shovel.Options[address] == nil):
		c.refuse(shovel.At(field), "over AMQP 1.0 an end has an address, and no queue, exchange or key", "give "+address+" under options")
	case end.Queue != "" && end.Exchange != nil:
		c.refuse(shovel.At(field, "queue"), "the broker refuses an end with both a queue and an exchange", "keep one of them")
	case side == setting.Source && !namesObject && !overAMQP10:
		c.refuse(shovel.At(field), "the broker refuses a shovel with no source", "name a queue, or an exchange and a key")
	case side == setting.Source && end.Exchange != nil && *end.Exchange == "":
		c.refuse(shovel.At(field, "exchange"), "the default exchange cannot be bound, so the shovel would never start", "name the queue instead")
	}
}
