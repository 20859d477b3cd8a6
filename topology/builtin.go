package topology

import "github.com/rmqtopo/rmqtopo/internal/facts"

func builtinModel(builtin facts.BuiltinExchange) *Exchange {
	return &Exchange{Name: builtin.Name, Type: ExchangeType(builtin.Type), Durable: true, Internal: builtin.Internal}
}

// Builtin reports whether this is the default exchange or one of the amq.* exchanges
// that every vhost has. A file lists one only to write bindings on it.
func (e *Exchange) Builtin() bool { return facts.IsBuiltinExchange(e.Name) }
