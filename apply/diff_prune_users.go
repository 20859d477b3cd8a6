package apply

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// prunedUsers are the undeclared users within the bounds of some vhost of the plan.
type prunedUsers struct {
	// homes names the vhost whose plan lists each.
	homes map[string]string
	// spared says why one stays.
	spared map[string]string
}

func (u prunedUsers) goes(user string) bool { return u.homes[user] != "" && u.spared[user] == "" }

func (u prunedUsers) listedIn(vhost string) (users []string) {
	for user, home := range u.homes {
		if home == vhost {
			users = append(users, user)
		}
	}
	return users
}

// chooseUsersToPrune spares a user that anything outside the bounds depends on, since a user
// belongs to the cluster and takes its permissions in every vhost along.
func chooseUsersToPrune(desired *topology.Topology, accounts *broker.Accounts, account string) prunedUsers {
	chosen := prunedUsers{map[string]string{}, map[string]string{}}
	declared := homesOfUsers(desired)
	for _, user := range accounts.Users {
		prunes := func(vhost *topology.Vhost) bool {
			return vhost != nil && vhost.Prune.Covers(topology.KindUser) && isWithin(vhost.Prune, user.Name, "")
		}
		first := slices.IndexFunc(desired.Vhosts, prunes)
		if first < 0 || declared[user.Name] != "" {
			continue
		}
		chosen.homes[user.Name] = desired.Vhosts[first].Name
		elsewhere := filter(accounts.VhostsOf(user.Name), func(name string) bool { return !prunes(desired.Vhost(name)) })
		switch {
		case user.Name == account:
			chosen.spared[user.Name] = "it is the account in use"
		case slices.ContainsFunc(slices.Concat(desired.Vhosts, desired.Others), func(v *topology.Vhost) bool { return namesUser(v, user.Name) }):
			chosen.spared[user.Name] = "the file gives it a permission or a publisher"
		case len(elsewhere) > 0:
			chosen.spared[user.Name] = "it has permissions in " + display.Objects(topology.KindVhost, elsewhere)
		}
	}
	return chosen
}

func namesUser(vhost *topology.Vhost, user string) bool {
	return access.PermissionOf(vhost, user) != nil || slices.ContainsFunc(vhost.Publishers, func(p *topology.Publisher) bool { return p.User == user })
}
