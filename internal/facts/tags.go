package facts

import (
	"slices"
	"strings"
)

// The user tags that decide what an account may do through the management API.
const (
	Administrator = "administrator"
	Policymaker   = "policymaker"
	Monitoring    = "monitoring"
)

// DefaultUser is the one that a new broker has.
const DefaultUser = "guest"

// HasTag reports whether an account with those tags may do what the needed tag allows.
// An administrator may do all that the other two may.
func HasTag(tags []string, needed string) bool {
	return slices.Contains(tags, needed) || slices.Contains(tags, Administrator)
}

// SplitTags reads the tags of a vhost or a user, which the broker takes as one text with commas. The result is never nil.
func SplitTags(text string) []string {
	tags := []string{}
	for tag := range strings.SplitSeq(text, ",") {
		if tag := strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags
}
