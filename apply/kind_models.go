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
	// owner is the user that the object is, or belongs to, or "".
	owner() string
	// object holds no secret.
	object(at site) *Object
	// satisfies and objectBeside take the model that is wanted in this one's place.
	satisfies(wanted model, at site) bool
	// objectBeside equals the wanted one's object just if this one satisfies that.
	objectBeside(wanted model, at site) *Object
	addTo(vhost *topology.Vhost)
}

// site is where an object is declared.
type site struct {
	vhost   string
	version topology.Version
}

// modelList is [models] for a list of *T.
type modelList[T any] struct {
	list        func(*topology.Vhost) *[]*T
	name        func(*T) string
	declaration func(*T) *topology.Declaration
	toObject    func(*T, site) *Object
	toModel     func(object *Object, name string) *T
	// external is nil if none can be. same is nil if equal objects are all that it takes.
	external func(*T) bool
	same     func(present, wanted *T, at site) bool
	// owner is nil for a kind that has none. toObjectBeside is nil for one that has no secrets.
	owner          func(*T) string
	toObjectBeside func(present, wanted *T, at site) *Object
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

func (m listedModel[T]) owner() string {
	if m.of.owner == nil {
		return ""
	}
	return m.of.owner(m.value)
}

func (m listedModel[T]) object(at site) *Object { return m.of.toObject(m.value, at) }

func (m listedModel[T]) objectBeside(wanted model, at site) *Object {
	if m.of.toObjectBeside == nil || wanted == nil {
		return m.object(at)
	}
	return m.of.toObjectBeside(m.value, valueIn[T](wanted), at)
}

func (m listedModel[T]) satisfies(wanted model, at site) bool {
	if m.of.same == nil {
		return m.objectBeside(wanted, at).equal(wanted.object(at))
	}
	return m.of.same(m.value, valueIn[T](wanted), at)
}

func (m listedModel[T]) addTo(vhost *topology.Vhost) {
	list := m.of.list(vhost)
	*list = append(*list, m.value)
}
