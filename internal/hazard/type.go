package hazard

import "slices"

// Type is one code of hazard, with its documentation.
type Type struct {
	Code  string
	Topic Topic
	// Blocks is false if it only ever warns. MayWarn marks one that blocks in some cases and warns in others.
	Blocks, MayWarn bool
	// Flag lifts the block. Without one, nothing does.
	Flag string
	// Doc is Markdown that also reads as plain text.
	Doc string
	// OfMany, if set, is what a plan says once where many replacements have this hazard, each in its own words.
	OfMany string
}

// Topic is the sort of change that a hazard comes with.
type Topic string

// The topics.
const (
	Changes           Topic = "Changes of any sort"
	QueueMigration    Topic = "Replacing a queue"
	ExchangeMigration Topic = "Replacing an exchange"
	AnyMigration      Topic = "Replacing either"
	Renaming          Topic = "Renaming a queue"
	Links             Topic = "Shovels and federation"
	Access            Topic = "Users, permissions and limits"
)

// Types returns the catalog, in the order in which a change shows its hazards.
func Types() []*Type { return slices.Clone(catalog) }

// Find returns the type with that code, or nil.
func Find(code string) *Type {
	if i := position(code); i >= 0 {
		return catalog[i]
	}
	return nil
}

func position(code string) int {
	return slices.IndexFunc(catalog, func(t *Type) bool { return t.Code == code })
}
