package topology

import (
	"cmp"
	"fmt"
	"slices"
)

// vhostBuilder merges the documents of one vhost.
type vhostBuilder struct {
	*Vhost
	loader *loader
	// named maps an object to its index in its list, and to its place.
	named map[objectName]namedObject
	// stated holds the first value of each setting that documents must agree on.
	stated map[string]statedValue
}

type objectName struct {
	kind Kind
	name string
}

type namedObject struct {
	index int
	pos   Position
}

type statedValue struct {
	text string
	pos  Position
}

func (l *loader) vhost(name string, pos Position) *vhostBuilder {
	if builder := l.byName[name]; builder != nil {
		return builder
	}
	builder := &vhostBuilder{
		Vhost:  &Vhost{Name: name, Declaration: Declaration{Pos: pos}},
		loader: l, named: map[objectName]namedObject{}, stated: map[string]statedValue{},
	}
	l.byName[name] = builder
	l.vhosts = append(l.vhosts, builder)
	return builder
}

// agree reports a setting that two documents of the vhost give different values.
func (b *vhostBuilder) agree(setting, text string, pos Position) {
	first, stated := b.stated[setting]
	if !stated {
		b.stated[setting] = statedValue{text, pos}
		b.mark(setting, "", pos)
	} else if first.text != text {
		b.loader.reportDisagreement(fmt.Sprintf("%s of vhost %q", setting, b.Name), statedValue{text, pos}, first)
	}
}

func (l *loader) reportDisagreement(what string, second, first statedValue) {
	l.report(Problem{
		Rule: ruleSchema, Message: fmt.Sprintf("%s is %q here and %q at %s", what, second.text, first.text, first.pos),
		Fix: "give it once, or the same in both", Pos: second.pos, Related: first.pos,
	})
}

func (b *vhostBuilder) has(id objectName) bool {
	_, taken := b.named[id]
	return taken
}

// addOnce appends an object to its list, unless one of that name is there.
func addOnce[T any](b *vhostBuilder, list *[]T, object T, id objectName, pos Position) {
	if first, taken := b.named[id]; taken {
		b.loader.reportTwice(fmt.Sprintf("%s %q", id.kind, id.name), pos, first.pos)
		return
	}
	b.named[id] = namedObject{len(*list), pos}
	*list = append(*list, object)
}

func (b *vhostBuilder) addExchange(exchange *Exchange) {
	id := objectName{KindExchange, exchange.Name}
	first, taken := b.named[id]
	switch {
	case taken && (exchange.External || exchange.Builtin()):
		earlier := b.Exchanges[first.index]
		earlier.Type = cmp.Or(earlier.Type, exchange.Type)
	case taken && b.Exchanges[first.index].External:
		b.Exchanges[first.index], b.named[id] = exchange, namedObject{first.index, exchange.Pos}
	default:
		addOnce(b, &b.Exchanges, exchange, id, exchange.Pos)
	}
}

func (b *vhostBuilder) addQueue(queue *Queue) {
	id := objectName{KindQueue, queue.Name}
	first, taken := b.named[id]
	switch {
	case taken && queue.External:
	case taken && b.Queues[first.index].External:
		b.Queues[first.index], b.named[id] = queue, namedObject{first.index, queue.Pos}
	default:
		addOnce(b, &b.Queues, queue, id, queue.Pos)
	}
}

func (b *vhostBuilder) addPolicy(policy *Policy, kind Kind) {
	list := &b.Policies
	if kind == KindOperatorPolicy {
		list = &b.OperatorPolicies
	}
	id := objectName{kind, policy.Name}
	first, taken := b.named[id]
	switch {
	case taken && (*list)[first.index].External && !policy.isOnlyName():
		(*list)[first.index], b.named[id] = policy, namedObject{first.index, policy.Pos}
	case taken && policy.External:
	default:
		addOnce(b, list, policy, id, policy.Pos)
	}
}

// withoutRepeats keeps the first of each item, in place.
func withoutRepeats(list []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(list, func(item string) bool {
		repeat := seen[item]
		seen[item] = true
		return repeat
	})
}

// finish fills in what depends on every document of the vhost.
func (b *vhostBuilder) finish(version Version) *Vhost {
	b.Version = cmp.Or(version, b.Version)
	b.Prune.Only, b.Prune.Except, b.LintIgnore = withoutRepeats(b.Prune.Only), withoutRepeats(b.Prune.Except), withoutRepeats(b.LintIgnore)
	for _, queue := range b.Queues {
		if queue.Type == "" {
			queue.Type, queue.TypeImplied = b.impliedQueueType(queue.Durable, queue.AutoDelete), true
		}
	}
	return b.Vhost
}
