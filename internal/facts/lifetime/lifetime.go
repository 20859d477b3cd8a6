// Package lifetime tells the queues and exchanges that come and go with a running process from those that last.
// It goes by properties alone, and in doubt takes an object to last.
package lifetime

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/routing"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Object is a queue or an exchange of one vhost.
type Object struct {
	Kind topology.Kind
	Name string
}

// Reason says why an object is temporary. It is worded for people, and follows "left out as".
type Reason string

// The reasons.
const (
	AutoDeleteQueue    Reason = "auto-delete"
	TransientExpiry    Reason = "not durable, and set to expire when unused"
	ShortExpiry        Reason = "set to expire after less than a day unused"
	SingleDelay        Reason = "set to expire just after passing messages on"
	AutoDeleteExchange Reason = "auto-delete, with no route to anything that lasts"
)

// Verdict sorts the objects whose properties are those of temporary ones.
type Verdict struct {
	Temporary map[Object]Reason
	// Needed last all the same, because something that lasts sends to them.
	Needed []Object
}

// Judge takes the objects that are known to last, such as the ends of shovels.
func Judge(vhost *topology.Resolved, lasting ...Object) Verdict {
	j := judgement{
		Verdict: Verdict{Temporary: map[Object]Reason{}}, vhost: vhost,
		looksTemporary: map[Object]bool{}, sources: map[Object][]Object{}, followed: map[route]bool{},
	}
	for _, queue := range vhost.Queues {
		j.sort(Object{topology.KindQueue, queue.Name}, reasonOfQueue(queue, vhost.Version))
	}
	for _, exchange := range vhost.Exchanges {
		j.sort(Object{topology.KindExchange, exchange.Name}, reasonOfExchange(exchange))
	}
	for _, binding := range vhost.Vhost.Bindings {
		destination := Object{binding.DestinationKind, binding.Destination}
		j.sources[destination] = append(j.sources[destination], Object{topology.KindExchange, binding.Source})
		if !j.isDeclared(destination) {
			// Nothing is known of it, so it is taken to last.
			j.unvisited = append(j.unvisited, destination)
		}
	}
	for _, object := range lasting {
		j.need(object)
	}
	for ; len(j.unvisited) > 0; j.unvisited = j.unvisited[1:] {
		j.visit(j.unvisited[0])
	}
	return j.Verdict
}

type judgement struct {
	Verdict
	vhost *topology.Resolved
	// looksTemporary is by an object's own properties, so that no verdict depends on the order of visits.
	looksTemporary map[Object]bool
	// sources are the exchanges that each object is bound to.
	sources map[Object][]Object
	// unvisited last, and have yet to keep what they depend on.
	unvisited []Object
	followed  map[route]bool
}

// route is an exchange to which the broker hands messages, with their key if that is fixed.
type route struct {
	exchange, key string
	hasKey        bool
}

func (j *judgement) sort(object Object, reason Reason) {
	if reason == "" {
		j.unvisited = append(j.unvisited, object)
	} else {
		j.Temporary[object] = reason
		j.looksTemporary[object] = true
	}
}

func (j *judgement) isDeclared(object Object) bool {
	if object.Kind == topology.KindQueue {
		return j.vhost.Queue(object.Name) != nil
	}
	return j.vhost.Exchange(object.Name) != nil
}

func (j *judgement) keep(object Object) {
	if j.Temporary[object] != "" {
		delete(j.Temporary, object)
		j.unvisited = append(j.unvisited, object)
	}
}

func (j *judgement) need(object Object) {
	if j.Temporary[object] != "" {
		j.Needed = append(j.Needed, object)
	}
	j.keep(object)
}

// visit keeps what a lasting object depends on.
func (j *judgement) visit(object Object) {
	// An auto-delete exchange stays for as long as it has a binding.
	for _, source := range j.sources[object] {
		j.keep(source)
	}
	if !j.isDeclared(object) {
		return
	}
	if object.Kind == topology.KindExchange {
		for _, alternate := range effective.PossibleAlternates(j.vhost.Exchange(object.Name)) {
			j.need(Object{topology.KindExchange, alternate})
			j.needQueuesBehind(alternate, topology.Setting[string]{})
		}
		return
	}
	queue := j.vhost.Queue(object.Name)
	for _, target := range effective.Handovers(queue, j.vhost.Version) {
		j.need(Object(target))
	}
	for _, possible := range effective.Possible(queue, j.vhost.Version) {
		if exchange := possible.DeadLetterExchange; exchange.Set {
			j.needQueuesBehind(exchange.Value, possible.DeadLetterRoutingKey)
		}
	}
}

// needQueuesBehind keeps the durable queues behind a dead-letter or an alternate exchange that wait for a retry,
// or that are the only place for its messages. Any other temporary queue there is a process that listens in.
func (j *judgement) needQueuesBehind(name string, key topology.Setting[string]) {
	exchange := j.vhost.Exchange(name)
	if exchange == nil || j.followed[route{name, key.Value, key.Set}] {
		return
	}
	j.followed[route{name, key.Value, key.Set}] = true
	var destinations []Object
	for _, binding := range exchange.Bindings {
		if !key.Set || routing.AdmitsKey(exchange.RoutesAs(), binding.Key, key.Value) {
			destinations = append(destinations, Object{binding.DestinationKind, binding.Destination})
		}
	}
	hasLastingRoute := slices.ContainsFunc(destinations, func(o Object) bool { return !j.looksTemporary[o] })
	for _, destination := range destinations {
		if destination.Kind != topology.KindQueue {
			continue
		}
		if queue := j.vhost.Queue(destination.Name); queue.Durable && !queue.AutoDelete && (passesOn(queue) || !hasLastingRoute) {
			j.need(destination)
		}
	}
}
