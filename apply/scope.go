package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// scope says what a plan reads beside exchanges, queues, bindings and policies. The rest takes more
// tags to read, so it is left alone unless the topology has to do with it.
type scope struct {
	// accounts are the vhost's permissions and topic permissions, and the named users with their limits.
	accounts bool
	users    []string
	limits   bool
	// links may be read just to follow messages along them. ownsLinks is true if the topology manages any.
	links, ownsLinks bool
}

// include takes the user that an object of the kind belongs to, or "".
func (s *scope) include(kind topology.Kind, owner string) {
	switch kind {
	case topology.KindUser:
		s.accounts, s.users = true, append(s.users, owner)
	case topology.KindPermission, topology.KindTopicPermission:
		s.accounts = true
	case topology.KindLimit:
		if owner == "" {
			s.limits = true
		} else {
			s.include(topology.KindUser, owner)
		}
	case topology.KindShovel, topology.KindUpstream, topology.KindUpstreamSet:
		s.links, s.ownsLinks = true, true
	default:
	}
}

func (s *scope) isEmpty() bool { return !s.accounts && !s.limits && !s.links }

func scopeOfFile(desired *index, prune bool) (s scope) {
	for _, r := range desired.named {
		if m := desired.models[r]; !m.declaration().Unasked {
			s.include(r.kind, m.owner())
		}
	}
	for _, kind := range prunedKinds(desired.vhost, prune) {
		s.include(kind, "")
	}
	return s
}

func prunedKinds(desired *topology.Vhost, prune bool) []topology.Kind {
	if !prune || len(desired.Prune.Only) == 0 {
		return nil
	}
	return desired.Prune.Kinds
}

func scopeOfChanges(changes []*Change) (s scope) {
	for _, change := range changes {
		s.include(change.Kind, change.owner())
	}
	return s
}

func hasLinks(vhost *topology.Vhost) bool {
	return len(vhost.Shovels)+len(vhost.Upstreams) > 0 || slices.ContainsFunc(vhost.Policies, link.Federates)
}

// unread is the part of a scope that the account may not read.
type unread struct{ accounts, links bool }

func (u unread) hides(kind topology.Kind, owner string) bool {
	var s scope
	s.include(kind, owner)
	return s.accounts && u.accounts || s.links && u.links
}

// readScope adds to the broker's side of the plan. The state is nil for a vhost that does not exist.
func (p planner) readScope(ctx context.Context, v *vhostPlan, state *broker.State) (err error) {
	if v.scope.isEmpty() {
		return nil
	}
	live := *v.before.vhost
	if v.scope.limits && state != nil {
		if live.Limits, err = migrate.LimitsWithoutFence(ctx, p.reader, state); err != nil {
			return err
		}
	}
	var accountsErr, linksErr error
	if v.scope.accounts {
		accountsErr = p.addAccounts(&live, v.scope.users)
	}
	if v.scope.links {
		linksErr = p.snapshot.AddLinks(&live)
	}
	v.unread = unread{broker.IsDenied(accountsErr), broker.IsDenied(linksErr)}
	v.setBefore(&live)
	return cmp.Or(unlessDenied(accountsErr), unlessDenied(linksErr))
}

func unlessDenied(err error) error {
	if broker.IsDenied(err) {
		return nil
	}
	return err
}

func (p planner) addAccounts(live *topology.Vhost, users []string) error {
	accounts, err := p.snapshot.Accounts()
	if err != nil {
		return err
	}
	live.Permissions, live.TopicPermissions = accounts.Permissions[live.Name], accounts.TopicPermissions[live.Name]
	for _, name := range slices.Compact(slices.Sorted(slices.Values(users))) {
		if user := accounts.User(name); user != nil {
			live.Users = append(live.Users, user)
			live.Limits = append(live.Limits, accounts.Limits[name]...)
		}
	}
	return nil
}

func (v *vhostPlan) setBefore(vhost *topology.Vhost) {
	exists := v.before.exists
	v.before = newIndex(vhost)
	v.before.exists = exists
}

// declare sets the file's side of the plan, with the secrets that it needs. What the account may not
// read is taken to be as declared, and noted as unchecked. The error is always [topology.Problems].
func (v *vhostPlan) declare(desired *index, prune bool) error {
	v.desired = desired
	if v.scope.isEmpty() {
		return nil
	}
	live, checked := *v.before.vhost, *desired.vhost
	if v.unread.accounts {
		checked.Users = nil
	}
	if v.unread.links {
		checked.Shovels, checked.Upstreams = nil, nil
	}
	declared, err := checked.WithSecrets()
	if err != nil {
		return err
	}
	keepCredentials(declared, v.before)
	for _, r := range filter(desired.named, func(r ref) bool { return v.unread.hides(r.kind, desired.models[r].owner()) }) {
		desired.models[r].addTo(&live)
		if r.kind == topology.KindUser || r.kind == topology.KindShovel || r.kind == topology.KindUpstream {
			desired.models[r].addTo(declared)
		}
		if desired.manages(r) {
			v.unchecked = append(v.unchecked, r)
		}
	}
	for _, kind := range filter(prunedKinds(desired.vhost, prune), func(kind topology.Kind) bool { return v.unread.hides(kind, "") }) {
		v.unchecked = append(v.unchecked, ref{kind: kind})
	}
	addLiftedLimits(&live, declared)
	v.setBefore(&live)
	v.desired = newIndex(declared)
	return nil
}

func uncheckedKinds(vhosts []*vhostPlan) (found []topology.Kind) {
	for _, v := range vhosts {
		for _, r := range v.unchecked {
			found = append(found, r.kind)
		}
	}
	slices.SortFunc(found, compareKinds)
	return slices.Compact(found)
}

// refuseUnchecked keeps an apply from succeeding where it cannot tell that the broker matches the topology.
func (s *session) refuseUnchecked(plan *Plan) error {
	if len(plan.Unchecked) == 0 {
		return nil
	}
	// The kinds that take the most come first.
	needed := kindOf(plan.Unchecked[0]).tag
	return fmt.Errorf("user %q may not read %s, so nothing was changed: that takes the %s tag; --target applies the rest without it",
		s.reader.Username(), display.Kinds(plan.Unchecked), needed)
}
