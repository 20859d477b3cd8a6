package link

import (
	"slices"
	"strings"
)

// QueueID is a queue in any vhost. A test or a scenario names it bare, which stands for the queue of that
// name in each vhost that the message can get to, or as QUEUE@VHOST.
type QueueID struct{ Vhost, Name string }

// Qualified gives the name that stands for this queue alone.
func (id QueueID) Qualified() string { return id.Name + "@" + id.Vhost }

// IsAmong reports whether one of the names stands for the queue.
func (id QueueID) IsAmong(names []string) bool {
	return slices.Contains(names, id.Name) || slices.Contains(names, id.Qualified())
}

// CountIn returns the queue's count in a scenario, or 0.
func (id QueueID) CountIn(counts map[string]int) int {
	if count, given := counts[id.Qualified()]; given {
		return count
	}
	return counts[id.Name]
}

// HasQueue reports whether the name stands for a queue of one of the sites.
func HasQueue(sites []*Site, name string) bool {
	return slices.ContainsFunc(sites, func(site *Site) bool {
		bare, qualified := strings.CutSuffix(name, "@"+site.Name)
		return site.Resolved().Queue(name) != nil || qualified && site.Resolved().Queue(bare) != nil
	})
}
