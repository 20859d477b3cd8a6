// Package effective says what a queue or an exchange runs with, and what follows from that:
// what it might discard, and where it hands messages on.
//
// The broker may decide a tie between policies either way, and may match a pattern that we cannot.
// So [Possible], [LimitsOf], [Handovers] and [Feeders] hold for whichever policy it has chosen.
package effective
