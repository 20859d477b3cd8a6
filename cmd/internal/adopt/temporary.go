package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/lifetime"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// verdicts are by vhost.
type verdicts map[string]lifetime.Verdict

func judge(whole *topology.Topology) verdicts {
	shovelEnds := map[string][]lifetime.Object{}
	for _, vhost := range whole.Vhosts {
		for _, shovel := range filter(vhost.Shovels, func(s *topology.Shovel) bool { return !s.Unasked }) {
			l := link.OfShovel(vhost.Name, shovel)
			for _, end := range []link.End{l.From, l.To} {
				shovelEnds[end.Vhost] = append(shovelEnds[end.Vhost], lifetime.Object{Kind: end.Kind, Name: end.Name})
			}
		}
	}
	all := verdicts{}
	for _, vhost := range whole.Vhosts {
		all[vhost.Name] = lifetime.Judge(topology.Resolve(vhost), shovelEnds[vhost.Name]...)
	}
	return all
}

func (all verdicts) leavesAnyOut() bool {
	for _, verdict := range all {
		if len(verdict.Temporary) > 0 {
			return true
		}
	}
	return false
}

func (all verdicts) leaveOut(whole *topology.Topology) *topology.Topology {
	lasting := &topology.Topology{}
	for _, vhost := range whole.Vhosts {
		lasting.Vhosts = append(lasting.Vhosts, withoutTemporary(vhost, all[vhost.Name]))
	}
	return lasting
}

func withoutTemporary(whole *topology.Vhost, verdict lifetime.Verdict) *topology.Vhost {
	lasts := func(kind topology.Kind, name string) bool {
		return verdict.Temporary[lifetime.Object{Kind: kind, Name: name}] == ""
	}
	vhost := *whole
	vhost.Queues = filter(whole.Queues, func(q *topology.Queue) bool { return lasts(topology.KindQueue, q.Name) })
	// The source of a binding into something that lasts always lasts too.
	vhost.Bindings = filter(whole.Bindings, func(b *topology.Binding) bool { return lasts(b.DestinationKind, b.Destination) })
	vhost.Exchanges = filter(whole.Exchanges, func(e *topology.Exchange) bool {
		if e.External && facts.IsBrokerName(e.Name) {
			// A plugin's exchange is written only for the sake of its subscribers.
			isSource := func(b *topology.Binding) bool { return b.Source == e.Name }
			return slices.ContainsFunc(vhost.Bindings, isSource) || !slices.ContainsFunc(whole.Bindings, isSource)
		}
		return lasts(topology.KindExchange, e.Name)
	})
	return &vhost
}

func noticeOwned(queues []string, choice Choice, notice func(string)) {
	if chosen := filter(queues, choice.takes); len(chosen) > 0 {
		notice("left out as exclusive, server-named or a plugin's, which no file can declare: " + display.Objects(topology.KindQueue, chosen))
	}
}

// noticeTemporary gives one line for each reason, however many objects there are.
func noticeTemporary(verdict lifetime.Verdict, choice Choice, notice func(string)) {
	chosen := func(objects []lifetime.Object) []lifetime.Object {
		objects = filter(objects, func(o lifetime.Object) bool { return choice.takes(o.Name) })
		slices.SortFunc(objects, func(a, b lifetime.Object) int {
			return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
		})
		return objects
	}
	describe := func(objects []lifetime.Object) string {
		return display.Objects(objects[0].Kind, group.Names(objects, func(o lifetime.Object) string { return o.Name }))
	}
	temporary := chosen(slices.Collect(maps.Keys(verdict.Temporary)))
	for _, objects := range group.By(temporary, func(o lifetime.Object) lifetime.Reason { return verdict.Temporary[o] }) {
		notice(fmt.Sprintf("left out as %s: %s", verdict.Temporary[objects[0]], describe(objects)))
	}
	if len(temporary) > 0 {
		notice(fmt.Sprintf("--temporary takes the %s, with bindings", display.Count(len(temporary), "temporary object")))
	}
	for _, objects := range group.By(chosen(verdict.Needed), func(o lifetime.Object) topology.Kind { return o.Kind }) {
		notice("taken in spite of auto-delete or expiry, as something that lasts depends on it: " + describe(objects))
	}
}

// filter leaves the list as it is, for whoever shares it.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}
