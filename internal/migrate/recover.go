package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Unfinished is a migration that has begun and not ended.
type Unfinished struct {
	Kind topology.Kind
	Name string
	// Queue or Exchange is the object as the broker has it, or as it was if it is missing just now.
	Queue    *topology.Queue
	Exchange *topology.Exchange
	// HeldFor is set for a queue that is only held still. It names the object whose replacement asked for that.
	HeldForKind topology.Kind
	HeldFor     string
}

type object struct {
	kind topology.Kind
	name string
}

// Recover returns the vhost as its users mean it, and its unfinished migrations. In that state
// rmqtopo's own objects are gone, diverted bindings are back, and nothing is missing halfway.
func Recover(state *broker.State) (*broker.State, []Unfinished, error) {
	unfinished, err := readRecords(state.Vhost)
	if err != nil {
		return nil, nil, err
	}
	logical := &broker.State{Vhost: withoutTemporary(state.Vhost), Owned: withoutTemporary(state.Owned), PropertiesKeys: state.PropertiesKeys}
	standIns := map[string]object{}
	for i := range unfinished {
		u := &unfinished[i]
		if p := partsOf(u.Kind, u.Name); u.Kind == topology.KindQueue {
			standIns[p.relay()] = object{u.Kind, u.Name}
			logical.Vhost.Queues, u.Queue = findOrInsert(logical.Vhost.Queues, u.Queue, func(q *topology.Queue) string { return q.Name })
		} else {
			standIns[p.twin()] = object{u.Kind, u.Name}
			logical.Vhost.Exchanges, u.Exchange = findOrInsert(logical.Vhost.Exchanges, u.Exchange, func(e *topology.Exchange) string { return e.Name })
		}
	}
	logical.Vhost.Bindings = originalBindings(state.Vhost.Bindings, standIns)
	logical.Owned.Bindings = originalBindings(state.Owned.Bindings, standIns)
	return logical, unfinished, nil
}

// Holding returns the holding queues of unfinished migrations, and the policies that shield them.
func Holding(vhost *topology.Vhost) *topology.Vhost {
	return &topology.Vhost{
		Queues:   slices.DeleteFunc(slices.Clone(vhost.Queues), func(q *topology.Queue) bool { return !strings.HasPrefix(q.Name, layoutPrefix) }),
		Policies: slices.DeleteFunc(slices.Clone(vhost.Policies), func(p *topology.Policy) bool { return !strings.HasPrefix(p.Name, layoutPrefix) }),
	}
}

func readRecords(vhost *topology.Vhost) (unfinished []Unfinished, err error) {
	for _, exchange := range vhost.Exchanges {
		if !strings.HasPrefix(exchange.Name, migrationPrefix) || !strings.HasSuffix(exchange.Name, ".record") {
			continue
		}
		if !strings.HasPrefix(exchange.Name, layoutPrefix) {
			return nil, fmt.Errorf("vhost %q has an unfinished migration (%q) that a newer rmqtopo began: finish it with that release", vhost.Name, exchange.Name)
		}
		u, err := readRecord(exchange)
		if err != nil {
			return nil, err
		}
		unfinished = append(unfinished, u)
	}
	slices.SortFunc(unfinished, func(a, b Unfinished) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return unfinished, nil
}

func withoutTemporary(vhost *topology.Vhost) *topology.Vhost {
	v := *vhost
	v.Exchanges = slices.DeleteFunc(slices.Clone(v.Exchanges), func(e *topology.Exchange) bool { return Temporary(e.Name) })
	v.Queues = slices.DeleteFunc(slices.Clone(v.Queues), func(q *topology.Queue) bool { return Temporary(q.Name) })
	v.Policies = slices.DeleteFunc(slices.Clone(v.Policies), func(p *topology.Policy) bool { return Temporary(p.Name) })
	return &v
}

func findOrInsert[T any](sorted []*T, item *T, name func(*T) string) ([]*T, *T) {
	i, found := slices.BinarySearchFunc(sorted, item, func(a, b *T) int { return cmp.Compare(name(a), name(b)) })
	if found {
		return sorted, sorted[i]
	}
	return slices.Insert(sorted, i, item), item
}

// originalBindings reads a binding on a relay or a twin as one on the object that it stands in for.
func originalBindings(bindings []*topology.Binding, standIns map[string]object) []*topology.Binding {
	originals := make([]*topology.Binding, 0, len(bindings))
	for _, b := range bindings {
		if !Temporary(b.Source) && !Temporary(b.Destination) {
			originals = append(originals, b)
			continue
		}
		original := *b
		if from := standIns[b.Source]; from.kind == topology.KindExchange {
			original.Source = from.name
		}
		if to, found := standIns[b.Destination]; found && (to.kind == topology.KindQueue || !isScaffolding(b, to.name)) {
			original.DestinationKind, original.Destination = to.kind, to.name
		}
		if !Temporary(original.Source) && !Temporary(original.Destination) {
			originals = append(originals, &original)
		}
	}
	if len(standIns) == 0 {
		return originals
	}
	slices.SortFunc(originals, broker.CompareBindings)
	return slices.CompactFunc(originals, func(a, b *topology.Binding) bool { return broker.CompareBindings(a, b) == 0 })
}

// isScaffolding tells our own bindings into an exchange's twin from the copies of its users' ones.
func isScaffolding(intoTwin *topology.Binding, exchange string) bool {
	return intoTwin.Source == exchange || intoTwin.Key == alternateKey
}
