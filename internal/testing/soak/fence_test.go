package soak

import (
	"context"
	"fmt"
	"net/http"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

const (
	connectionLimitName = "max-connections"
	noLimit             = -1
)

func (p *play) limitConnections(ctx context.Context, limit int) error {
	return p.broker.Request(ctx, http.MethodPut, testbroker.Path("vhost-limits", p.vhost, connectionLimitName), map[string]int{"value": limit}, nil)
}

// checkOpen fails the round unless the vhost has the limit that it began with. It then lets the audit in.
func (p *play) checkOpen(ctx context.Context, result *result) error {
	var listed []struct{ Value map[string]int }
	if err := p.broker.Request(ctx, http.MethodGet, testbroker.Path("vhost-limits", p.vhost), nil, &listed); err != nil {
		return err
	}
	limit := noLimit
	for _, limits := range listed {
		if value, set := limits.Value[connectionLimitName]; set {
			limit = value
		}
	}
	if limit == p.connectionLimit {
		return nil
	}
	result.fail(leftShut, fmt.Sprintf("the vhost takes %d connections, and took %d", limit, p.connectionLimit))
	return p.limitConnections(ctx, noLimit)
}
