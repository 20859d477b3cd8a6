package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// route is an entry of either list of a routing diff.
type route struct {
	source
	effect simulate.Effect
	simulate.Affected
}

// source is an exchange, or a queue's dead letters.
type source struct {
	vhost, name string
	dead        bool
}

// routeLine is one line of the routing section. Its texts are safe for a terminal.
type routeLine struct {
	// effect is empty for a place that is undecided.
	effect             simulate.Effect
	subject, predicate string
	// exampleKey follows the predicate, and afterExample starts with its own space or comma. Both may be empty.
	exampleKey, afterExample string
}

const (
	// maxSubjectWidth keeps one long name from pushing every line to the right.
	maxSubjectWidth = 44
	sameRouting     = "The existing exchanges and queues route as before."
)

// Routing writes what the plan does to messages: publishes, then dead letters, with losses first.
func (t Text) Routing(plan *apply.Plan) {
	lines := routeLines(plan)
	if len(lines) == 0 && !couldReroute(plan) {
		return
	}
	t.printf("%s\n", t.Palette.Bold("Routing"))
	width := 0
	for _, line := range lines {
		if length := utf8.RuneCountInString(line.subject); length <= maxSubjectWidth {
			width = max(width, length)
		}
	}
	symbols := map[simulate.Effect]string{
		simulate.EffectLost: t.Palette.Red("-"), simulate.EffectUnroutable: t.Palette.Red("!"),
		simulate.EffectGained: t.Palette.Green("+"), "": t.Palette.Yellow("?"),
	}
	for _, line := range lines {
		t.printf("  %s %-*s %s\n", symbols[line.effect], width, line.subject, strings.TrimSpace(line.predicate+" "+line.exampleKey)+line.afterExample)
	}
	if len(lines) == 0 {
		t.printf("    %s\n", sameRouting)
	}
	t.printf("\n")
}

// couldReroute is false if nothing changes, or if the vhosts that change have nothing that routes yet.
func couldReroute(plan *apply.Plan) bool {
	isBlank := map[string]bool{}
	for _, vhost := range plan.Vhosts {
		isBlank[vhost.After.Name] = len(vhost.Before.Queues)+len(vhost.Before.Exchanges) == 0
	}
	// A saved plan has only its changes.
	for _, change := range plan.Changes {
		isBlank[change.Vhost] = isBlank[change.Vhost] || change.Kind == topology.KindVhost && change.Action == apply.Create
	}
	return slices.ContainsFunc(plan.Changes, func(change *apply.Change) bool { return !isBlank[change.Vhost] })
}

// Losses reads "2 routes lost, and some messages now reach no queue", or is "" if there are none.
func Losses(plan *apply.Plan) string {
	counts := map[simulate.Effect]int{}
	for _, r := range routesOf(plan) {
		counts[r.effect]++
	}
	var parts []string
	if lost := counts[simulate.EffectLost]; lost > 0 {
		parts = append(parts, display.Count(lost, "route")+" lost")
	}
	if counts[simulate.EffectUnroutable] > 0 {
		parts = append(parts, "some messages now reach no queue")
	}
	return strings.Join(parts, ", and ")
}

func routesOf(plan *apply.Plan) []route {
	routes := make([]route, 0, len(plan.Routing)+len(plan.DeadLettering))
	for _, c := range plan.Routing {
		routes = append(routes, route{source{c.Vhost, c.Exchange, false}, c.Effect, c.Affected})
	}
	for _, c := range plan.DeadLettering {
		routes = append(routes, route{source{c.Vhost, c.From, true}, c.Effect, c.Affected})
	}
	return routes
}

func routeLines(plan *apply.Plan) []routeLine {
	type section struct{ dead, gained bool }
	sections := map[section][]route{}
	for _, routes := range group.By(routesOf(plan), func(r route) source { return r.source }) {
		for _, r := range routes {
			if r.effect != simulate.EffectUnroutable || !toldByALoss(r, routes) {
				s := section{r.dead, r.effect == simulate.EffectGained}
				sections[s] = append(sections[s], r)
			}
		}
	}
	var lines []routeLine
	for _, s := range []section{{false, false}, {false, true}, {true, false}, {true, true}} {
		lines = append(lines, summarise(plan, sections[s])...)
	}
	return append(lines, undecidedLines(plan)...)
}

// toldByALoss reports whether another line of the source already says that messages reach no
// queue, and names the same publishers.
func toldByALoss(unroutable route, routes []route) bool {
	told, named := false, map[string]bool{}
	for _, r := range routes {
		if r.effect == simulate.EffectLost && r.Stranded {
			told = true
			for _, publisher := range r.Publishers {
				named[publisher] = true
			}
		}
	}
	return told && !slices.ContainsFunc(unroutable.Publishers, func(publisher string) bool { return !named[publisher] })
}

// summarise gives a line for each route if they are few; otherwise one for each exchange,
// or each queue that dead letters reach; and if those are many too, the gravest and a count.
func summarise(plan *apply.Plan, routes []route) (lines []routeLine) {
	if len(routes) <= maxListed {
		for i := range routes {
			lines = append(lines, describeRoutes(plan, routes[i:i+1]))
		}
		return lines
	}
	// The first route of a group gives its example.
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(b.gravity(), a.gravity()) })
	groups := group.By(routes, func(r route) [3]string {
		if r.dead {
			return [3]string{r.vhost, string(r.effect), destinations([]route{r})}
		}
		return [3]string{r.vhost, string(r.effect), r.name}
	})
	shown := min(len(groups), maxListed)
	if len(groups) > maxListed && routes[0].effect == simulate.EffectGained {
		shown = 0
	}
	for _, alike := range groups[:shown] {
		lines = append(lines, describeRoutes(plan, alike))
	}
	for _, rest := range group.By(slices.Concat(groups[shown:]...), func(r route) simulate.Effect { return r.effect }) {
		lines = append(lines, countRoutes(rest, shown > 0))
	}
	return lines
}

// gravity puts what a declared publisher sends first, then what reaches no queue.
func (r route) gravity() (gravity int) {
	if len(r.Publishers) > 0 {
		gravity += 2
	}
	if r.Stranded {
		gravity++
	}
	return gravity
}

// describeRoutes takes routes of one effect that share their exchange, or the queue that dead letters reach.
func describeRoutes(plan *apply.Plan, routes []route) routeLine {
	first := routes[0]
	queues := destinations(routes)
	line := routeLine{effect: first.effect, subject: exchangeName(first.name), exampleKey: display.Name(first.Example.RoutingKey)}
	if headers := first.Example.Headers; len(headers) > 0 {
		line.afterExample = " with headers " + display.Text(headers.String())
	}
	if first.effect == simulate.EffectLost && first.Stranded {
		line.afterExample += ", which now reach no queue"
	}
	if first.dead {
		line.subject = "dead letters of " + display.Names(group.Names(routes, func(r route) string { return r.name }))
	}
	where := inVhost(plan, first.vhost)
	if slices.ContainsFunc(routes, func(r route) bool { return r.QueueVhost+r.LeavesFor != "" }) {
		// After such a destination, it would read as the destination's vhost.
		line.subject, where = line.subject+where, ""
	}
	switch {
	case first.effect == simulate.EffectUnroutable && first.dead:
		line.predicate = "now reach no queue, for"
	case first.effect == simulate.EffectUnroutable:
		line.predicate = "now routes"
		line.afterExample += " to no queue"
	case first.effect == simulate.EffectLost && first.dead:
		line.predicate = "no longer reach " + queues + ", for"
	case first.dead:
		line.predicate = "now reach " + queues + ", for"
	default:
		if len(routes) > 1 {
			queues = display.Count(len(routes), "queue")
			line.afterExample += ", for " + destinations(routes[:1])
		}
		line.subject += " -> " + queues
		line.predicate = map[simulate.Effect]string{simulate.EffectLost: "loses", simulate.EffectGained: "gains"}[first.effect]
	}
	line.predicate += " keys such as"
	line.afterExample += affectedPublishers(routes)
	line.subject += where
	return line
}

// destinations names a queue of another vhost as a test does, as in billing@hub.
func destinations(routes []route) string {
	if len(routes) == 1 && routes[0].LeavesFor != "" {
		return display.Text(routes[0].LeavesFor)
	}
	return display.Names(group.Names(routes, func(r route) string {
		if r.QueueVhost != "" {
			return link.QueueID{Vhost: r.QueueVhost, Name: r.Queue}.Qualified()
		}
		return cmp.Or(r.LeavesFor, r.Queue)
	}))
}

func countRoutes(routes []route, more bool) routeLine {
	first, noun := routes[0], "exchange"
	if first.dead {
		noun = "queue"
	}
	if more {
		noun = "more " + noun
	}
	subject := display.Count(len(group.By(routes, func(r route) source { return r.source })), noun)
	if first.dead {
		subject = "dead letters of " + subject
	}
	predicate := display.Count(len(routes), "route") + " " + string(first.effect)
	if first.effect == simulate.EffectUnroutable {
		predicate = "some messages now reach no queue"
	}
	return routeLine{effect: first.effect, subject: subject, predicate: predicate + affectedPublishers(routes) + "; " + seeJSON}
}

func affectedPublishers(routes []route) string {
	var names []string
	for _, r := range routes {
		names = append(names, r.Publishers...)
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%s %s)", display.Plural(len(names), "publisher"), display.Names(names))
}

func exchangeName(name string) string {
	if name == "" {
		return "default exchange"
	}
	return display.Name(name)
}

var undecidedReasons = map[simulate.UncertaintyKind]string{
	simulate.UncertainLimit:        "the analysis reached its work limit",
	simulate.UncertainExchangeType: "only the broker knows how this type of exchange routes",
	simulate.UncertainLink:         "the exchange or the key that it publishes with cannot be told",
	simulate.UncertainPolicy:       "policies tie, or a pattern cannot be checked, so the broker may apply another",
}

func undecidedLines(plan *apply.Plan) (lines []routeLine) {
	for _, places := range group.By(plan.Undecided, func(u simulate.Undecided) simulate.Undecided { u.Name = ""; return u }) {
		first := places[0]
		names := group.Names(places, func(u simulate.Undecided) string { return u.Name })
		lines = append(lines, routeLine{subject: display.Objects(first.Kind, names) + inVhost(plan, first.Vhost), predicate: "undecided: " + undecidedReasons[first.Reason]})
	}
	return lines
}
