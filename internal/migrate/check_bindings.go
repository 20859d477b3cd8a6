package migrate

import (
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	grouping "github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// movedBindings are those that a migration must move aside and put back as they are.
type movedBindings struct {
	live     *topology.Resolved
	bindings []*topology.Binding
}

var bindingChecks = []hazard.Check[movedBindings]{
	{Type: hazard.BindingUnreadable, Find: movedBindings.findUnreadable},
	{Type: hazard.ExchangeTypeUnknown, Find: movedBindings.findUnknownSources},
	{Type: hazard.HashRingChanges, Find: movedBindings.findRings},
}

// from returns the bindings whose source has a type that passes the test.
func (m movedBindings) from(test func(topology.ExchangeType) bool) []*topology.Binding {
	return slices.DeleteFunc(slices.Clone(m.bindings), func(b *topology.Binding) bool {
		source := m.live.Exchange(b.Source)
		return source == nil || !test(source.Type)
	})
}

func sourceNames(bindings []*topology.Binding) string {
	return display.Names(distinct(grouping.Names(bindings, func(b *topology.Binding) string { return b.Source })))
}

func (m movedBindings) findUnreadable(r *hazard.Report) {
	for _, b := range m.from(func(t topology.ExchangeType) bool { return t == topology.Headers }) {
		if slices.ContainsFunc(slices.Collect(maps.Values(b.Arguments)), listedLossily) {
			r.Block("binding %s may match on a void or binary value, which the management API cannot copy; remove it for the migration", display.Text(b.String()))
		}
	}
}

func (m movedBindings) findUnknownSources(r *hazard.Report) {
	if unknown := m.from(func(t topology.ExchangeType) bool { return !hasStandIn(t) && t != topology.DelayedMessage }); len(unknown) > 0 {
		r.Block("it has bindings from %s, of a plugin's type that may not route the same through a stand-in; remove them for the migration", sourceNames(unknown))
	}
}

func (m movedBindings) findRings(r *hazard.Report) {
	if hashed := m.from(func(t topology.ExchangeType) bool { return t == topology.ConsistentHash }); len(hashed) > 0 {
		r.Warn("the hash ring of %s is rebuilt, so keys may go to other queues afterwards", sourceNames(hashed))
	}
}

// hasStandIn reports whether another exchange of that type, with the same bindings, routes in the same way.
func hasStandIn(t topology.ExchangeType) bool {
	return routing.CanFollow(t) || t == topology.ConsistentHash
}

// listedLossily recognises the text that the management API shows for values that JSON cannot hold.
func listedLossily(value any) bool {
	text, _ := value.(string)
	return text == "undefined" || strings.HasPrefix(text, "Not UTF-8, base64 is: ")
}
