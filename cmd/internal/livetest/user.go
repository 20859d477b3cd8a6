package livetest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// asUser lends the account in use the write permissions of the message's user, for the publish. That
// leaves no user behind, as the permissions go with the scratch vhost.
func (p *play) asUser(ctx context.Context, publish func() error) error {
	m := p.scenario.Message
	if !checksPermissions(m, p.predicted) {
		return publish()
	}
	const anything = ".*"
	vhost, account := p.vhosts[p.observed.home].name, p.writer.AMQPUsername()
	lend := func(write, keys string) error {
		if err := p.writer.PutPermission(ctx, vhost, &topology.Permission{User: account, Configure: anything, Write: write, Read: anything}); err != nil || m.Exchange == "" {
			return err
		}
		return p.writer.PutTopicPermission(ctx, vhost, &topology.TopicPermission{User: account, Exchange: m.Exchange, Write: keys, Read: anything})
	}
	keys := anything
	for _, topic := range p.resolved.Vhost.TopicPermissions {
		if topic.User == m.User && topic.Exchange == m.Exchange {
			keys = access.Expanded(topic.Write, m.User, p.resolved)
		}
	}
	if err := lend(access.PatternOf(access.PermissionOf(p.resolved.Vhost, m.User), access.Write), keys); err != nil {
		return fmt.Errorf("taking on the permissions of user %q: %w", m.User, err)
	}
	err := publish()
	return errors.Join(err, lend(anything, anything))
}

// checksPermissions is false where the input does not say what the message's user may do.
func checksPermissions(m topology.Message, predicted *simulate.Trace) bool {
	return m.User != "" && !slices.ContainsFunc(predicted.Uncertain, func(u simulate.Uncertainty) bool { return u.Kind == simulate.UncertainPermission })
}
