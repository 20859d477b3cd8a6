package setting

// Conflict is a key of a policy that the broker refuses because of the keys beside it.
type Conflict struct{ Key, Message, Fix string }

// Conflicts checks what the release demands of a policy's keys together. Mirroring and federation have checks of their own.
func (r Rows) Conflicts(definition map[string]any) (conflicts []Conflict) {
	if definition[shardKey] != nil && definition[shardsPerNode] == nil {
		conflicts = append(conflicts, Conflict{shardKey, "the broker refuses " + shardKey + " without " + shardsPerNode, "add " + shardsPerNode + ", or remove the key"})
	}
	if r.Get(DelayedRetryType).InPolicy == 0 {
		return conflicts
	}
	if kind := definition[DelayedRetryType]; kind != nil && kind != noDelayedRetry && definition[DelayedRetryMin] == nil {
		conflicts = append(conflicts, Conflict{
			DelayedRetryType, "the broker refuses " + DelayedRetryType + " without " + DelayedRetryMin + " in the same policy",
			"add " + DelayedRetryMin + ", in milliseconds",
		})
	}
	shortest, hasMin := definition[DelayedRetryMin].(int64)
	if longest, hasMax := definition[DelayedRetryMax].(int64); hasMin && hasMax && longest < shortest {
		conflicts = append(conflicts, Conflict{DelayedRetryMax, "the broker refuses a " + DelayedRetryMax + " below " + DelayedRetryMin, "raise it, or leave it out"})
	}
	return conflicts
}
