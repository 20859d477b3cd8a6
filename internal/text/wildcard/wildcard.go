// Package wildcard matches names against the globs of prune bounds, --target, --only and --except.
package wildcard

import (
	"slices"
	"strings"
)

// MatchesAny reports whether one of the globs matches the name.
func MatchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return Matches(glob, name) })
}

// Matches differs from path.Match in that `*` takes slashes and nothing else is special.
func Matches(glob, name string) bool {
	parts := strings.Split(glob, "*")
	rest, found := strings.CutPrefix(name, parts[0])
	if len(parts) == 1 {
		return glob == name
	}
	for _, part := range parts[1 : len(parts)-1] {
		if !found {
			break
		}
		_, rest, found = strings.Cut(rest, part)
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}
