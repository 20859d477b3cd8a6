package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// What shovels and upstreams share: a location, and options in the broker's own keys.

var locationFields = append([]string{"vhost"}, secretFields(uriField)...)

// readLocation records its place in the link under end, as in At("from", "uri").
func (r *reader) readLocation(settings fields, link *Declaration, end, defaultVhost string) (location Location, given bool) {
	e, given := r.atMostOne(settings, locationFields...)
	if !given {
		return Location{}, false
	}
	link.mark(end, uriField, r.pos(e.key))
	switch e.name {
	case "vhost":
		location.Vhost = r.name(e)
		if strings.Contains(location.Vhost, "://") {
			r.fail(e.key, "vhost takes a name, and this is a URI", `did you mean "uri"?`)
		}
		return location, true
	case uriField:
		return locationOf(r.readURIs(e), defaultVhost), true
	default:
		return Location{URI: r.readSecret(e)}, true
	}
}

// readURIs reads one URI or a list of them.
func (r *reader) readURIs(e entry) Secret {
	var texts []string
	literal := false
	for _, item := range r.itemsOrOne(e.value) {
		one := r.secretText(entry{e.name, e.key, item})
		texts = append(texts, one.Text)
		literal = literal || one.Literal
	}
	if len(texts) == 0 || !areURIs(texts) {
		r.fail(e.key, e.name+" is malformed", uri.ErrMalformed.Error())
	}
	return Secret{Text: strings.Join(texts, " "), Literal: literal}
}

// readOptions refuses the keys that have a field of their own, which fieldOf names.
func (r *reader) readOptions(e entry, link *Declaration, fieldOf func(key string) string) Table {
	options := r.table(e, link, "options")
	for i := 0; i+1 < len(e.value.Content) && e.value.Kind == yaml.MappingNode; i += 2 {
		key, value := e.value.Content[i], e.value.Content[i+1]
		if field := fieldOf(key.Value); field != "" {
			r.hide(value)
			r.fail(key, key.Value+" does not go under options", "write it as "+field)
		}
	}
	return options
}

// readExportedValue reads a link's value. The keys of its URIs are those that hold credentials.
func (d *definitionsReader) readExportedValue(object fields, item *yaml.Node, what string, link *Declaration, uriKeys ...string) Table {
	value, found := d.parameterValue(object, item, what)
	if !found {
		return nil
	}
	settings := d.fieldsOf(value.value, value.name)
	d.require(settings, value.key, what, uriKeys...)
	for _, e := range settings.list {
		if slices.Contains(uriKeys, e.name) {
			d.readURIs(e)
		} else if strings.Contains(e.name, uriField) {
			d.hide(e.value)
		}
	}
	return d.table(value, link, "options")
}

// addLocation writes nothing for the link's own vhost.
func (m mapping) addLocation(location Location, ownVhost, defaultVhost string) {
	if location.URI.Env+location.URI.File != "" {
		m.addSecretPlace(uriField, location.URI)
		return
	}
	uris := strings.Fields(location.URI.Text)
	for i, text := range uris {
		uris[i] = uri.WithoutCredentials(text)
	}
	if len(uris) == 1 {
		location = locationOf(Secret{Text: uris[0]}, defaultVhost)
	}
	switch {
	case len(uris) > 1:
		m.add(uriField, textsNode(uris))
	case location.URI.IsSet():
		m.add(uriField, textNode(uris[0]))
	case location.Vhost != ownVhost:
		m.addUnlessEmpty("vhost", textNode(location.Vhost))
	}
}

func (c *refusalCheck) checkOptions(options Table, known map[string]setting.Check) {
	for _, key := range options.Keys() {
		if check, isKnown := known[key]; isKnown {
			c.checkValue("options", key, options[key], check)
			continue
		}
		message := fmt.Sprintf("RabbitMQ %s has no option %s here, so it refuses the whole %s", c.version, display.Name(key), display.Kind(c.kind))
		c.refuseUnknownKey(c.object.At("options", key), "the option "+display.Name(key), message, cmp.Or(suggest.DidYouMean(key, slices.Sorted(maps.Keys(known))), "remove it"))
	}
}
