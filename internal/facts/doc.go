// Package facts is the one home of what is true of RabbitMQ and needs no model of a topology:
// names, limits, headers, user tags, and what each version does differently.
//
// Below it, package setting has the table of settings, package effective says what an object
// runs with, and package routing says which bindings a message matches.
package facts
