package topology

import (
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

var (
	bindingFields = slices.Concat([]string{"exchange", "key", "keys", "match", "headers", "arguments"}, noteFields)
	matchModes    = facts.MatchModes()
)

func (r *reader) readBindings(destination fields, kind Kind, name string, vhost *vhostBuilder) {
	section, found := destination.get("bindings")
	if !found {
		return
	}
	for _, item := range r.items(section) {
		if item.Kind == yaml.ScalarNode {
			r.fail(item, "a binding must name its exchange, and this is "+describe(item), "write {exchange: NAME, key: KEY}")
			continue
		}
		settings := r.fields(item, "a binding", bindingFields)
		r.require(settings, item, "a binding", "exchange")
		binding := Binding{Destination: name, DestinationKind: kind}
		r.readBindingSettings(settings, &binding, item)
		shared := countValues(binding.Arguments) + (len(binding.Source)+len(name))/bytesPerValue
		r.eachKey(settings, func(key string, at *yaml.Node) {
			keyed := binding
			keyed.Key = key
			if at != nil {
				keyed.Pos = r.pos(at)
			}
			if r.spend(item, shared) {
				vhost.Bindings = append(vhost.Bindings, &keyed)
			}
		})
	}
}

func (r *reader) readBindingSettings(settings fields, binding *Binding, item *yaml.Node) {
	arguments := r.argumentsOf(&binding.Declaration, &binding.Arguments, item)
	for _, e := range settings.list {
		switch e.name {
		case "exchange":
			binding.Source, binding.Pos = r.name(e), r.pos(e.value)
			binding.mark(e.name, "", binding.Pos)
		case "match":
			arguments.set(facts.MatchArgument, r.choice(e, matchModes...), e.value)
		case "headers", "arguments":
			arguments.setRaw(e)
		default:
			r.readNote(e, &binding.Declaration)
		}
	}
}

// eachKey calls use for `key` or for each of `keys`. With neither, the key is empty and has no node.
func (r *reader) eachKey(settings fields, use func(key string, at *yaml.Node)) {
	one, hasOne := settings.get("key")
	many, hasMany := settings.get("keys")
	switch {
	case hasOne && hasMany:
		r.fail(many.key, "key and keys cannot both be given", "move the key into keys")
	case hasOne && one.value.Kind == yaml.SequenceNode:
		r.fail(one.key, "key takes one key, and this is a list", `did you mean "keys"?`)
	case hasOne:
		use(r.routingKey(one), one.value)
	case !hasMany:
		use("", nil)
	case many.value.Kind == yaml.SequenceNode && len(many.value.Content) == 0:
		r.fail(many.key, "keys is an empty list", `give a key, or [""] for the empty key`)
	default:
		for _, item := range r.listItems(many) {
			use(r.routingKey(entry{"a key", item, item}), item)
		}
	}
}
