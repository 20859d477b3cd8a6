// Package topology is the model of a RabbitMQ topology, and reads and writes it.
//
// [Load] reads rmqtopo YAML and RabbitMQ definitions exports into one [Topology], with a
// [Position] on every value. [Resolve] then works out what the broker would make of a
// vhost: which policy applies to each object, and each effective setting with its [Origin].
//
// Nothing here prints or opens a connection.
package topology
