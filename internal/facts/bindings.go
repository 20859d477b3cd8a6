package facts

import "strings"

// Words splits a routing key or a topic pattern. The empty string has no words;
// elsewhere an empty word is a word.
func Words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

// MatchArgument is the argument of a binding that says how a headers exchange combines its conditions.
const MatchArgument = "x-match"

const withXSuffix = "-with-x"

// MatchModes lists the values of [MatchArgument].
func MatchModes() []string { return []string{"all", "any", "all" + withXSuffix, "any" + withXSuffix} }

// ReadMatchMode says whether one condition is enough, and whether conditions on headers that start with x- count.
func ReadMatchMode(mode string) (anyCondition, withX bool) {
	mode, withX = strings.CutSuffix(mode, withXSuffix)
	return mode == "any", withX
}

// InstanceOf gives one key that a topic pattern matches.
func InstanceOf(pattern string) string {
	words := Words(pattern)
	for i, word := range words {
		if word == "*" || word == "#" {
			words[i] = "x"
		}
	}
	return strings.Join(words, ".")
}
