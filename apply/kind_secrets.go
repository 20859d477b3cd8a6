package apply

import (
	"maps"
	"slices"
)

// The texts that stand for a secret in a plan.
const (
	secretMask        = "(secret)"
	changedSecretMask = "(another secret)"
)

// withoutSecrets returns the change as it may be shown and saved. The apply keeps the original.
func (k *kind) withoutSecrets(change *Change) *Change {
	if len(k.secrets) == 0 {
		return change
	}
	shown := *change
	shown.Before = k.masked(change.Before)
	shown.After = k.masked(change.After)
	for _, field := range change.Fields() {
		if slices.Contains(k.secrets, field.Name) && field.Before != nil && field.After != nil {
			shown.After.Value[field.Name] = changedSecretMask
		}
	}
	return &shown
}

func (k *kind) masked(object *Object) *Object {
	if object == nil {
		return nil
	}
	masked := *object
	masked.Value = maps.Clone(object.Value)
	for _, name := range k.secrets {
		if masked.Value[name] != nil {
			masked.Value[name] = secretMask
		}
	}
	return &masked
}

// lacksSecrets reports whether an object, which may be nil, comes from a saved plan and has a mask for a value.
func (k *kind) lacksSecrets(object *Object) bool {
	return object != nil && slices.ContainsFunc(k.secrets, func(name string) bool {
		return object.Value[name] == secretMask || object.Value[name] == changedSecretMask
	})
}
