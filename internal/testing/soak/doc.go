// Package soak holds the ledger trial, which looks for ways in which apply loses a message.
// It has only tests; `make soak` runs the long one.
//
// From a seed, a round draws a topology, a change to it, traffic and faults. It runs the built
// binary under that traffic, again after each fault, until the binary finishes or refuses. Then
// every confirmed message must be accounted for and unchanged, and fresh messages must route as
// the simulator says.
//
// The trial shares no code with what moves messages, so that it cannot share its mistakes.
package soak
