package adopt

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/lifetime"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// part is what --only and --except take. It has a share of every vhost, since a link may need a stub in any.
type part struct {
	choice Choice
	shares []*share
}

// share is a part's objects in one vhost.
type share struct {
	*topology.Vhost
	choice Choice
	whole  *topology.Resolved
	// stubbed are the exchanges and queues that have been given a stub.
	stubbed map[lifetime.Object]bool
	// borrowed are the bindings into other parts' objects that this part repeats.
	borrowed map[*topology.Binding]bool
}

func newPart(whole *topology.Topology, choice Choice) *part {
	p := &part{choice: choice}
	for _, vhost := range whole.Resolve() {
		p.shares = append(p.shares, &share{
			Vhost: selectByName(vhost.Vhost, choice.takes), choice: choice, whole: vhost,
			stubbed: map[lifetime.Object]bool{}, borrowed: map[*topology.Binding]bool{},
		})
	}
	return p
}

// shareOf is nil for a vhost that is not imported.
func (p *part) shareOf(vhost string) *share {
	if i := slices.IndexFunc(p.shares, func(s *share) bool { return s.Name == vhost }); i >= 0 {
		return p.shares[i]
	}
	return nil
}

// topology leaves out the vhosts in which --only finds nothing, as the team may have no permissions there.
func (p *part) topology() *topology.Topology {
	taken := &topology.Topology{}
	for _, s := range p.shares {
		if len(p.choice.Only) == 0 || !isEmpty(s.Vhost) {
			taken.Vhosts = append(taken.Vhosts, s.Vhost)
		}
	}
	return taken
}

// selectByName lets exactly one name decide for each object, so that parts whose globs do not overlap share none.
// The vhost's own fields stay, as documents may repeat them and a queue's implied type depends on them.
func selectByName(whole *topology.Vhost, takes func(name string) bool) *topology.Vhost {
	v := *whole
	isTaken := func(d topology.Declaration, name string) bool { return !d.Unasked && takes(name) }
	v.Exchanges = filter(v.Exchanges, func(e *topology.Exchange) bool { return takes(e.Name) })
	v.Queues = filter(v.Queues, func(q *topology.Queue) bool { return takes(q.Name) })
	v.Bindings = filter(v.Bindings, func(b *topology.Binding) bool { return takes(b.Destination) })
	v.Policies = filter(v.Policies, func(p *topology.Policy) bool { return takes(p.Name) })
	v.OperatorPolicies = filter(v.OperatorPolicies, func(p *topology.Policy) bool { return takes(p.Name) })
	v.Publishers = filter(v.Publishers, func(p *topology.Publisher) bool { return takes(p.Name) })
	v.Tests = filter(v.Tests, func(t *topology.Test) bool { return takes(t.Name) })
	v.Users = filter(v.Users, func(u *topology.User) bool { return isTaken(u.Declaration, u.Name) })
	v.Permissions = filter(v.Permissions, func(p *topology.Permission) bool { return isTaken(p.Declaration, p.User) })
	v.TopicPermissions = filter(v.TopicPermissions, func(p *topology.TopicPermission) bool { return isTaken(p.Declaration, p.User) })
	v.Limits = filter(v.Limits, func(l *topology.Limit) bool { return isTaken(l.Declaration, cmp.Or(l.User, l.Name)) })
	v.Shovels = filter(v.Shovels, func(s *topology.Shovel) bool { return isTaken(s.Declaration, s.Name) })
	v.Upstreams = filter(v.Upstreams, func(u *topology.Upstream) bool { return isTaken(u.Declaration, u.Name) })
	v.UpstreamSets = filter(v.UpstreamSets, func(s *topology.UpstreamSet) bool { return isTaken(s.Declaration, s.Name) })
	return &v
}

func isEmpty(v *topology.Vhost) bool {
	return len(v.Exchanges)+len(v.Queues)+len(v.Bindings)+len(v.Policies)+len(v.OperatorPolicies)+len(v.Publishers)+len(v.Tests)+
		len(v.Users)+len(v.Permissions)+len(v.TopicPermissions)+len(v.Limits)+len(v.Shovels)+len(v.Upstreams)+len(v.UpstreamSets) == 0
}

// noticeBorders tells where this part and the others act on each other.
func (s *share) noticeBorders(notice func(string)) {
	var theirs, ours []string
	cross := func(object string, choices ...topology.PolicyChoice) {
		for _, choice := range choices {
			for _, policy := range effective.Candidates(choice) {
				switch {
				case policy == nil || s.choice.takes(policy.Name) == s.choice.takes(object):
				case s.choice.takes(object):
					theirs = append(theirs, policy.Name)
				default:
					ours = append(ours, policy.Name)
				}
			}
		}
	}
	for _, queue := range s.whole.Queues {
		cross(queue.Name, queue.Policy, queue.OperatorPolicy)
	}
	for _, exchange := range filter(s.whole.Exchanges, func(e *topology.ExchangeSettings) bool { return !e.Builtin() }) {
		cross(exchange.Name, exchange.Policy)
	}
	policies := func(names []string) string {
		return display.Objects(topology.KindPolicy, slices.Compact(slices.Sorted(slices.Values(names))))
	}
	if len(theirs) > 0 {
		notice("left out by name, but in force on objects of this part: " + policies(theirs))
	}
	if len(ours) > 0 {
		notice("taken by name, but in force on objects outside this part: " + policies(ours))
	}
	if borrowed := filter(s.Bindings, func(b *topology.Binding) bool { return s.borrowed[b] }); len(borrowed) > 0 {
		destinations := group.Names(borrowed, func(b *topology.Binding) string { return b.Destination })
		notice("this part's dead letters, unroutable messages or shovels depend on " + display.Count(len(borrowed), "binding") +
			" into " + display.Names(destinations) + ", which it repeats and which its apply would put back")
	}
}
