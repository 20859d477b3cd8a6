package adopt

import (
	"context"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// addAccess puts each user with the first vhost that it has permissions in. One that has none is taken
// only with the whole broker.
func addAccess(ctx context.Context, snapshot *broker.Snapshot, states []*broker.State, wholeBroker bool) error {
	accounts, err := snapshot.Accounts()
	if err != nil {
		return err
	}
	for _, state := range states {
		vhost := state.Vhost
		vhost.Permissions, vhost.TopicPermissions = accounts.Permissions[vhost.Name], accounts.TopicPermissions[vhost.Name]
		if vhost.Limits, err = migrate.LimitsWithoutFence(ctx, snapshot.Reader, state); err != nil {
			return err
		}
	}
	for _, user := range accounts.Users {
		home := slices.IndexFunc(states, func(state *broker.State) bool { return access.PermissionOf(state.Vhost, user.Name) != nil })
		if home >= 0 || wholeBroker {
			vhost := states[max(home, 0)].Vhost
			vhost.Users, vhost.Limits = append(vhost.Users, user), append(vhost.Limits, accounts.Limits[user.Name]...)
		}
	}
	if !wholeBroker {
		leaveSharedUsers(states[0].Vhost, func(user string) bool { return len(accounts.VhostsOf(user)) > 1 })
	}
	return nil
}

// leaveSharedUsers makes external the users that other vhosts have too, since two files must not manage one user.
func leaveSharedUsers(vhost *topology.Vhost, isShared func(user string) bool) {
	vhost.Users = slices.Clone(vhost.Users)
	for i, user := range vhost.Users {
		if isShared(user.Name) {
			vhost.Users[i] = &topology.User{Declaration: user.Declaration, Name: user.Name, External: true}
			vhost.Limits = slices.DeleteFunc(slices.Clone(vhost.Limits), func(l *topology.Limit) bool { return l.User == user.Name })
		}
	}
}
