package topology

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Topology is everything that a set of files declares.
type Topology struct {
	// Vhosts are in the order of their first appearance.
	Vhosts []*Vhost
	// Others are the vhosts of the input that [Topology.Only] has set aside. Links lead to them and their
	// users count, but they are not checked, planned or written.
	Others []*Vhost
	// Environment is the one that was chosen, or "" if the input has none.
	Environment string
	// Cluster, unless empty, is the name of the only cluster that the topology may be applied to.
	Cluster string
	// Files are those that were read, and Variables name those to which [Options] gave a value.
	// With Environment they say how to read the same topology again.
	Files, Variables []string
	// ExportedBy has the release that wrote each definitions export, where it says. It is no vhost's Version.
	ExportedBy []Version
	// Notices are remarks on the input that do not stop it from being read.
	Notices []Problem
}

// Vhost returns the vhost of that name, or nil.
func (t *Topology) Vhost(name string) *Vhost {
	for _, vhost := range t.Vhosts {
		if vhost.Name == name {
			return vhost
		}
	}
	return nil
}

// Only returns the topology with one vhost, which it must have, and the rest as Others. The users that
// have permissions in that vhost come with it, whichever document declares them.
func (t *Topology) Only(name string) *Topology {
	picked := *t.Vhost(name)
	isNeeded := func(user string) bool {
		return slices.ContainsFunc(picked.Permissions, func(p *Permission) bool { return p.User == user })
	}
	only := new(*t)
	only.Vhosts, only.Others = []*Vhost{&picked}, nil
	for _, vhost := range slices.Concat(t.Vhosts, t.Others) {
		if vhost.Name == name {
			continue
		}
		other := *vhost
		moveWhere(&other.Users, &picked.Users, func(u *User) bool { return isNeeded(u.Name) })
		moveWhere(&other.Limits, &picked.Limits, func(l *Limit) bool { return l.User != "" && isNeeded(l.User) })
		only.Others = append(only.Others, &other)
	}
	return only
}

// moveWhere leaves the old lists as they are, for whoever shares them.
func moveWhere[T any](from, to *[]T, moves func(T) bool) {
	stays := func(object T) bool { return !moves(object) }
	*to = slices.Concat(*to, slices.DeleteFunc(slices.Clone(*from), stays))
	*from = slices.DeleteFunc(slices.Clone(*from), moves)
}

// Kind is a sort of object, spelt as in JSON output.
type Kind string

// The kinds of object.
const (
	KindVhost          Kind = "vhost"
	KindExchange       Kind = "exchange"
	KindQueue          Kind = "queue"
	KindBinding        Kind = "binding"
	KindPolicy         Kind = "policy"
	KindOperatorPolicy Kind = "operator_policy"
	KindPublisher      Kind = "publisher"
	KindTest           Kind = "test"

	KindUser            Kind = "user"
	KindPermission      Kind = "permission"
	KindTopicPermission Kind = "topic_permission"
	KindLimit           Kind = "limit"
	KindShovel          Kind = "shovel"
	KindUpstream        Kind = "upstream"
	KindUpstreamSet     Kind = "upstream_set"
)

// Vhost is one virtual host, as plain data. Its lists are in the order of the
// input. Use [Resolve] to look objects up by name.
type Vhost struct {
	Declaration
	Name string
	// HasDescription tells an empty Description from an omitted one. Omitted
	// fields, which for the next two is nil and "", are left as the broker has them.
	HasDescription   bool
	Tags             []string
	DefaultQueueType QueueType
	// Version is the RabbitMQ release whose rules apply. Zero means [DefaultVersion].
	Version Version

	Exchanges        []*Exchange
	Queues           []*Queue
	Bindings         []*Binding
	Policies         []*Policy
	OperatorPolicies []*Policy
	Publishers       []*Publisher
	Tests            []*Test

	// Users belong to the cluster. These are the ones that this vhost's documents declare.
	Users            []*User
	Permissions      []*Permission
	TopicPermissions []*TopicPermission
	// Limits are the vhost's own, and those of its Users.
	Limits       []*Limit
	Shovels      []*Shovel
	Upstreams    []*Upstream
	UpstreamSets []*UpstreamSet

	// LintRules maps a rule's name to "error", "warning", "info" or "off".
	// An entry's place is At("rules", name).
	LintRules map[string]string
	Prune     PruneBounds
	// Flaws are for lint to report.
	Flaws []Flaw
}

func (v *Vhost) targetVersion() Version { return cmp.Or(v.Version, DefaultVersion()) }

// impliedQueueType is the type of a queue that is declared without one.
func (v *Vhost) impliedQueueType(durable, autoDelete bool) QueueType {
	if !facts.TakesDefaultQueueType(durable, autoDelete) {
		return Classic
	}
	return cmp.Or(v.DefaultQueueType, facts.DefaultQueueType)
}

// PruneBounds limit what pruning may delete. In a glob, `*` is any text and
// every other character stands for itself.
type PruneBounds struct {
	Only   []string
	Except []string
	// Kinds are those that may be deleted. Nil stands for exchanges, queues and policies.
	Kinds []Kind
}

// Covers reports whether pruning may delete objects of that kind.
func (b PruneBounds) Covers(kind Kind) bool {
	if b.Kinds == nil {
		return kind == KindExchange || kind == KindQueue || kind == KindPolicy
	}
	return slices.Contains(b.Kinds, kind)
}

// ExchangeType is an exchange's routing algorithm. Plugins add types that are not listed here.
type ExchangeType string

// The exchange types whose routing is known.
const (
	Direct         ExchangeType = "direct"
	Fanout         ExchangeType = "fanout"
	Topic          ExchangeType = "topic"
	Headers        ExchangeType = "headers"
	ConsistentHash ExchangeType = "x-consistent-hash"
	DelayedMessage ExchangeType = "x-delayed-message"
)

// Exchange is a declared exchange.
type Exchange struct {
	Declaration
	Name string
	// Type is empty only for an external exchange that does not state one.
	Type       ExchangeType
	Durable    bool
	AutoDelete bool
	Internal   bool
	// Arguments hold the named settings too, as an application would declare them.
	Arguments Table
	// External marks someone else's exchange, which is never created, changed or deleted.
	External bool
	// KeepExtraBindings spares bindings into this exchange that the file lacks.
	KeepExtraBindings bool
}

// SameDeclaration reports whether both exchanges have the same type, flags and arguments.
func (e *Exchange) SameDeclaration(other *Exchange) bool {
	return e.Type == other.Type && e.Durable == other.Durable && e.AutoDelete == other.AutoDelete && e.Internal == other.Internal &&
		e.Arguments.Equal(other.Arguments)
}

// delayedTypeArgument says how a delayed exchange routes once the delay is over.
const delayedTypeArgument = "x-delayed-type"

// RoutesAs is the exchange's type or, for a delayed exchange, its x-delayed-type.
func (e *Exchange) RoutesAs() ExchangeType {
	if delayed, ok := e.Arguments[delayedTypeArgument].(string); ok && e.Type == DelayedMessage {
		return ExchangeType(delayed)
	}
	return e.Type
}

// QueueType is a queue's implementation.
type QueueType string

// The queue types.
const (
	Classic QueueType = facts.Classic
	Quorum  QueueType = facts.Quorum
	Stream  QueueType = facts.Stream
)

// Queue is a declared queue or stream.
type Queue struct {
	Declaration
	Name string
	Type QueueType
	// TypeImplied says that the input gave no type, so Type is the vhost's default.
	TypeImplied bool
	Durable     bool
	AutoDelete  bool
	// Arguments hold the named settings too, as an application would declare them,
	// but never x-queue-type. [Queue.BrokerArguments] gives what is sent.
	Arguments Table
	// UnlimitedDeliveries is `delivery_limit: unlimited`, whose argument depends on the version.
	UnlimitedDeliveries bool
	// External marks someone else's queue, which is never created, changed or deleted.
	External bool
	// KeepExtraBindings spares bindings into this queue that the file lacks.
	KeepExtraBindings bool
	// Consumed says whether applications consume from the queue; nil if the input is silent.
	Consumed *bool
	Alert    Alert
	// RenamedFrom is the queue's earlier name. If the broker still has that queue, its messages and bindings move here.
	RenamedFrom string
}

// Alert holds the thresholds of a queue that keeps dead letters. Nil means not stated.
type Alert struct {
	MaxMessages  *int64
	MaxPerMinute *int64
	ForMillis    *int64
}

// Binding routes from an exchange to a queue or to another exchange.
// Its Pos is that of its key, where it has one.
type Binding struct {
	Declaration
	Source          string
	Destination     string
	DestinationKind Kind // KindQueue or KindExchange
	Key             string
	// Arguments hold x-match and the header conditions too.
	Arguments Table
}

// BindingID is comparable, and equal for bindings that the broker holds as one.
type BindingID struct {
	source, destination, key, arguments string
	destinationKind                     Kind
}

// ID returns the binding's identity.
func (b *Binding) ID() BindingID {
	return BindingID{b.Source, b.Destination, b.Key, b.Arguments.String(), b.DestinationKind}
}

// String names the binding, as in "orders -> billing (order.*)".
func (b *Binding) String() string {
	name := b.Source + " -> " + b.Destination
	if b.Key != "" {
		name += " (" + b.Key + ")"
	}
	if len(b.Arguments) > 0 {
		name += " " + b.Arguments.String()
	}
	return name
}

// Policy is a policy or an operator policy.
type Policy struct {
	Declaration
	Name    string
	Pattern string
	// ApplyTo is all, exchanges, queues, classic_queues, quorum_queues or streams.
	ApplyTo string
	// Priority is a float because the broker accepts 1.5.
	Priority   float64
	Definition Table
	// External is someone else's, which is known and never written. With no Definition it is only a name, and matches nothing.
	External bool
}

// Publisher describes what an application sends.
type Publisher struct {
	Declaration
	Name     string
	Exchange string
	// Keys has at least one entry. The words `*` and `#` stand for every key of that form.
	Keys      []string
	Headers   Table
	Mandatory bool
	// User is the one that it logs in as, or "" if the input does not say.
	User string
}
