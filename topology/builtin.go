package topology

// builtinExchanges exist in every vhost without being declared.
var builtinExchanges = []Exchange{
	{Name: "", Type: Direct, Durable: true},
	{Name: "amq.direct", Type: Direct, Durable: true},
	{Name: "amq.fanout", Type: Fanout, Durable: true},
	{Name: "amq.headers", Type: Headers, Durable: true},
	{Name: "amq.match", Type: Headers, Durable: true},
	{Name: "amq.rabbitmq.trace", Type: Topic, Durable: true, Internal: true},
	{Name: "amq.topic", Type: Topic, Durable: true},
}

func builtinExchange(name string) (Exchange, bool) {
	for i := range builtinExchanges {
		if builtinExchanges[i].Name == name {
			return builtinExchanges[i], true
		}
	}
	return Exchange{}, false
}

// Builtin reports whether this is the default exchange or one of the amq.* exchanges
// that every vhost has. A file lists one only to write bindings on it.
func (e *Exchange) Builtin() bool {
	_, found := builtinExchange(e.Name)
	return found
}
