package apply

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/topology"
)

// linkObject masks the credentials in a link's value. Where they alone differ from those of the wanted
// value, which may be nil, the mask says so.
func linkObject(value, wanted topology.Table) *Object {
	masked := func(entry any, mask string) any {
		return editURIs(entry, func(text string) string { return uri.Masked(text, mask) })
	}
	shown := topology.Table{}
	for key, entry := range value {
		shown[key] = masked(entry, secrets.Mask)
		if !topology.EqualValues(entry, wanted[key]) && topology.EqualValues(shown[key], masked(wanted[key], secrets.Mask)) {
			shown[key] = masked(entry, oldSecret)
		}
	}
	return &Object{Value: shown}
}

// linkValue is the link's value without credentials or their masks.
func (o *Object) linkValue() topology.Table {
	value := topology.Table{}
	for key, entry := range o.Value {
		value[key] = editURIs(entry, uri.WithoutCredentials)
	}
	return value
}

// editURIs takes an entry of a link's value, and leaves alone one that is neither a URI nor a list of them.
func editURIs(entry any, edit func(string) string) any {
	switch entry := entry.(type) {
	case string:
		if strings.Contains(entry, "://") {
			return edit(entry)
		}
	case []any:
		edited := make([]any, len(entry))
		for i, item := range entry {
			edited[i] = editURIs(item, edit)
		}
		return edited
	}
	return entry
}

// keepCredentials gives each end that is declared without credentials those that the broker has for the same
// place. An imported file has none, and applying it must not take them away.
func keepCredentials(declared *topology.Vhost, live *index) {
	declared.Shovels, declared.Upstreams = slices.Clone(declared.Shovels), slices.Clone(declared.Upstreams)
	for i, shovel := range declared.Shovels {
		if present := valueIn[topology.Shovel](live.models[ref{topology.KindShovel, shovel.Name}]); present != nil {
			kept := *shovel
			kept.From.Location = withCredentialsOf(present.From.Location, shovel.From.Location, declared.Name, facts.ShovelDefaultVhost)
			kept.To.Location = withCredentialsOf(present.To.Location, shovel.To.Location, declared.Name, facts.ShovelDefaultVhost)
			declared.Shovels[i] = &kept
		}
	}
	for i, upstream := range declared.Upstreams {
		if present := valueIn[topology.Upstream](live.models[ref{topology.KindUpstream, upstream.Name}]); present != nil {
			kept := *upstream
			kept.Location = withCredentialsOf(present.Location, upstream.Location, declared.Name, declared.Name)
			declared.Upstreams[i] = &kept
		}
	}
}

func withCredentialsOf(present, declared topology.Location, ownVhost, defaultVhost string) topology.Location {
	known := filter(strings.Fields(present.URI.Text), uri.HasCredentials)
	if len(known) == 0 {
		return declared
	}
	if !declared.URI.IsSet() {
		if vhost, isDirect := uri.DirectVhost(uri.WithoutCredentials(present.URI.Text), defaultVhost); isDirect && vhost == cmp.Or(declared.Vhost, ownVhost) {
			return topology.Location{URI: topology.Secret{Text: present.URI.Text}}
		}
		return declared
	}
	texts := strings.Fields(declared.URI.Text)
	if slices.ContainsFunc(texts, uri.HasCredentials) {
		return declared
	}
	for i, text := range texts {
		switch j := slices.IndexFunc(known, func(other string) bool { return uri.Place(other) == uri.Place(text) }); {
		case j < 0:
		case uri.WithoutCredentials(known[j]) == text:
			texts[i] = known[j]
		default:
			texts[i] = uri.WithCredentialsOf(known[j], text)
		}
	}
	if !slices.ContainsFunc(texts, uri.HasCredentials) {
		return declared
	}
	return topology.Location{URI: topology.Secret{Text: strings.Join(texts, " ")}}
}

// hasCredentialsOf reports whether [keepCredentials] would give wanted back, were its credentials left out.
func hasCredentialsOf(present, wanted topology.Secret) bool {
	bare := strings.Fields(wanted.Text)
	for i, text := range bare {
		bare[i] = uri.WithoutCredentials(text)
	}
	declared := topology.Location{URI: topology.Secret{Text: strings.Join(bare, " ")}}
	return withCredentialsOf(topology.Location{URI: present}, declared, "", "").URI.Text == wanted.Text
}
