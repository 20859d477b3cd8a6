package keyset

import (
	"hash/maphash"

	"github.com/rmqtopo/rmqtopo/topology"
)

// ID is equal for sets, or for messages, that are written alike.
type ID uint64

var idSeed = maphash.MakeSeed()

func (id ID) and(part uint64) ID { return ID(maphash.Comparable(idSeed, [2]uint64{uint64(id), part})) }

func (id ID) andTable(t topology.Table) ID {
	if len(t) > 0 {
		for _, name := range t.Keys() {
			id = id.and(maphash.String(idSeed, name)).and(maphash.String(idSeed, valueText(t[name])))
		}
	}
	return id.and(0)
}

// valueText is equal for equal header values, and quick for strings.
func valueText(value any) string {
	if text, isString := value.(string); isString {
		return `"` + text
	}
	return topology.FormatValue(value)
}

func (p Pattern) id() (id ID) {
	for _, word := range p {
		id = id.and(maphash.String(idSeed, word))
	}
	return id
}

// ID returns the message's identity.
func (m Message) ID() ID { return m.Key.id().andTable(m.Headers).andTable(m.stamps) }

// ID returns the set's identity.
func (set Set) ID() ID {
	id := set.keys.id()
	if set.exceptKeys != nil {
		id += set.exceptKeys.id
	}
	if h := set.headers; h != nil {
		id = id.andTable(h.required).andTable(h.stamps).and(maphash.Comparable(idSeed, h.exact))
		for _, exception := range h.except {
			id += ID(maphash.Comparable(idSeed, exception.index)).andTable(exception.stamps)
		}
	}
	return id
}
