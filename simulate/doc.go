// Package simulate says what RabbitMQ will do with a message, without a broker.
//
// [New] makes a [Simulator] from a resolved vhost. [Simulator.Run] follows one message
// through routing, expiry, rejection, overflow and dead-lettering, [Simulator.Explore]
// gives every fate that it can have, and [Simulator.Test] checks a routing test.
// Shovels and federation are followed into the vhost's [topology.Resolved.Peers].
// Whatever cannot be known offline is listed in the result as an [Uncertainty].
package simulate
