package effective

import "github.com/rmqtopo/rmqtopo/topology"

// IgnoresSettings is true of the default exchange. A policy can match it, but a publish
// to it goes by the queue's name whatever that says.
func IgnoresSettings(x *topology.ExchangeSettings) bool { return x.Name == "" }

// CanBeFederated reports whether a federation policy would start links for the exchange.
func CanBeFederated(x *topology.ExchangeSettings) bool { return !IgnoresSettings(x) && !x.Internal }
