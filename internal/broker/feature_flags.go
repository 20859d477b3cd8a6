package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

// FeatureFlag is one of the cluster's.
type FeatureFlag struct {
	Name  string `json:"name"`
	State string `json:"state"`
}

func (f FeatureFlag) complete() bool { return f.Name != "" && f.State != "" }

// Enabled is false for a flag that is still changing, or that some node lacks.
func (f FeatureFlag) Enabled() bool { return f.State == "enabled" }

// FeatureFlags lists them by name.
func (r *Reader) FeatureFlags(ctx context.Context) ([]FeatureFlag, error) {
	flags, err := getList[FeatureFlag](ctx, r.client, &request{
		send: func(api *rabbithole.Client) error { return sent(api.ListFeatureFlags()) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing the feature flags: %w", err)
	}
	slices.SortFunc(flags, func(a, b FeatureFlag) int { return cmp.Compare(a.Name, b.Name) })
	return flags, nil
}
