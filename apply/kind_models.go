package apply

import (
	"iter"

	"github.com/rmqtopo/rmqtopo/topology"
)

// models are the objects of one kind in a [topology.Vhost].
type models interface {
	each(vhost *topology.Vhost) iter.Seq[model]
	// clear leaves the old list as it is, for whoever shares it.
	clear(vhost *topology.Vhost)
	fromObject(name string, object *Object) model
}

// model is one such object.
type model interface {
	name() string
	declaration() *topology.Declaration
	external() bool
	object(version topology.Version) *Object
	// sameAs takes a model of the same kind.
	sameAs(other model, version topology.Version) bool
	addTo(vhost *topology.Vhost)
}

// modelList is [models] for a list of *T.
type modelList[T any] struct {
	list        func(*topology.Vhost) *[]*T
	name        func(*T) string
	declaration func(*T) *topology.Declaration
	toObject    func(*T, topology.Version) *Object
	toModel     func(object *Object, name string) *T
	// external is nil if none can be. same is nil if equal objects are all that it takes.
	external func(*T) bool
	same     func(a, b *T, version topology.Version) bool
}

func (l *modelList[T]) each(vhost *topology.Vhost) iter.Seq[model] {
	return func(yield func(model) bool) {
		for _, value := range *l.list(vhost) {
			if !yield(listedModel[T]{l, value}) {
				return
			}
		}
	}
}

func (l *modelList[T]) clear(vhost *topology.Vhost) { *l.list(vhost) = nil }

func (l *modelList[T]) fromObject(name string, object *Object) model {
	return listedModel[T]{l, l.toModel(object, name)}
}

type listedModel[T any] struct {
	of    *modelList[T]
	value *T
}

// valueIn gives nil for a model that is nil or of another type.
func valueIn[T any](m model) *T {
	listed, _ := m.(listedModel[T])
	return listed.value
}

func (m listedModel[T]) name() string { return m.of.name(m.value) }

func (m listedModel[T]) declaration() *topology.Declaration { return m.of.declaration(m.value) }

func (m listedModel[T]) external() bool { return m.of.external != nil && m.of.external(m.value) }

func (m listedModel[T]) object(version topology.Version) *Object {
	return m.of.toObject(m.value, version)
}

func (m listedModel[T]) sameAs(other model, version topology.Version) bool {
	if m.of.same == nil {
		return m.object(version).equal(other.object(version))
	}
	return m.of.same(m.value, valueIn[T](other), version)
}

func (m listedModel[T]) addTo(vhost *topology.Vhost) {
	list := m.of.list(vhost)
	*list = append(*list, m.value)
}
