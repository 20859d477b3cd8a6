// Package keyset is an algebra of sets of messages: routing keys as patterns over words,
// and conditions on headers.
//
// A [Set] is one positive description less whatever some bindings match. Complements are
// never built. Replacing a word by one that no binding mentions, or leaving a header out,
// can only make fewer bindings match, so if any member of a set escapes those bindings then
// one of its few most general members does. [Solver.Samples] lists these.
package keyset
