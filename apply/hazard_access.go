package apply

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/apply/internal/links"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/link"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/internal/hazard"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// accountObservations are empty unless a user, a permission or a limit changes.
type accountObservations struct {
	accounts *broker.Accounts
	// connections are the clients' in every vhost.
	connections []broker.Connection
	// definedLinks are by vhost. They are read only if a user or a permission that exists changes.
	definedLinks map[string]*topology.Vhost
}

func (p planner) observeAccounts(v *vhostPlan) (observed accountObservations, err error) {
	wanted := scopeOfChanges(v.changes)
	if wanted.accounts {
		if observed.accounts, err = p.snapshot.Accounts(); err != nil {
			return observed, err
		}
	}
	if slices.ContainsFunc(v.changes, (*Change).mayCutOff) {
		if observed.definedLinks, err = p.snapshot.Links(); unlessDenied(err) != nil {
			return observed, err
		}
	}
	if wanted.accounts || wanted.limits {
		listed, err := p.snapshot.Connections()
		observed.connections = filter(listed, func(c broker.Connection) bool { return !p.reader.IsOwnConnection(c) })
		return observed, err
	}
	return observed, nil
}

// connectionsOf counts those of a user in a vhost. Either may be "" for any.
func (o accountObservations) connectionsOf(user, vhost string) int {
	return len(filter(o.connections, func(c broker.Connection) bool {
		return cmp.Or(user, c.User) == c.User && cmp.Or(vhost, c.Vhost) == c.Vhost
	}))
}

func (c checkedChange) findLockout(r *hazard.Report) {
	if c.account == "" || c.owner() != c.account {
		return
	}
	if loss := c.lossToOwnAccount(); loss != "" {
		r.Block("user %s is the account in use, and would %s; make this change with another administrator's account", display.Name(c.account), loss)
	}
}

// lossToOwnAccount completes "it would ...", and is "" if rmqtopo could go on working with the account.
func (c checkedChange) lossToOwnAccount() string {
	switch c.Kind {
	case topology.KindUser:
		return c.lossOfAdministrator()
	case topology.KindPermission:
		if c.After == nil {
			return "lose its access to the vhost"
		}
		// Its creator has every permission in a new vhost.
		if !allowsLock(c.After) && (c.Before == nil || allowsLock(c.Before)) {
			return "lose the permissions on " + lock.QueueName + " that every apply needs"
		}
	case topology.KindLimit:
		if c.After.room() == 0 {
			return "be shut out of AMQP"
		}
	default:
	}
	return ""
}

func allowsLock(permission *Object) bool {
	return !slices.ContainsFunc(access.Operations(), func(operation access.Operation) bool {
		allowed, err := access.Allows(permission.pattern(operation), lock.QueueName)
		return err == nil && !allowed
	})
}

// lossOfAdministrator takes the change of a user that exists.
func (c *Change) lossOfAdministrator() string {
	switch {
	case c.Action == Delete:
		return "be deleted"
	case !facts.HasTag(c.After.Tags, facts.Administrator):
		return "lose the " + facts.Administrator + " tag"
	case c.changesPassword():
		return "lose its password"
	}
	return ""
}

func (c checkedChange) findLastAdministrator(r *hazard.Report) {
	if c.Kind != topology.KindUser || c.Before == nil || !facts.HasTag(c.Before.Tags, facts.Administrator) {
		return
	}
	canAdminister := map[string]bool{}
	hasPassword := func(name string) bool { return valueOf(valueOf(c.accounts.User(name)).PasswordHash) != "" }
	for _, user := range c.accounts.Users {
		canAdminister[user.Name] = facts.HasTag(user.Tags, facts.Administrator) && hasPassword(user.Name)
	}
	could := canAdminister[c.Name]
	for _, change := range filter(c.everyChange, func(other *Change) bool { return other.Kind == topology.KindUser }) {
		stated := change.After.entries()[passwordEntry]
		logsIn := stated != noPassword && (stated != nil || hasPassword(change.Name))
		canAdminister[change.Name] = logsIn && facts.HasTag(valueOf(change.After).Tags, facts.Administrator)
	}
	if could && !slices.Contains(slices.Collect(maps.Values(canAdminister)), true) {
		r.Block("no user would be left that has the %s tag and a password; declare another one first", facts.Administrator)
	}
}

// findRefusedPublishers lays a refusal at the door of each change to what the publisher's user may do.
func (c checkedChange) findRefusedPublishers(r *hazard.Report) {
	if c.Kind != topology.KindPermission && c.Kind != topology.KindTopicPermission {
		return
	}
	publishers := filter(c.after.Publishers, func(p *topology.Publisher) bool { return p.User == c.owner() })
	if len(publishers) == 0 {
		return
	}
	// Only the permissions differ, so that a publisher which is new is judged too.
	old := *c.after
	old.Permissions, old.TopicPermissions = c.before.vhost.Permissions, c.before.vhost.TopicPermissions
	before, after := topology.Resolve(&old), topology.Resolve(c.after)
	for _, publisher := range publishers {
		if was, _ := access.CheckPublisher(before, publisher); was != nil {
			continue
		}
		switch refusal, err := access.CheckPublisher(after, publisher); {
		case err != nil:
			r.BlockRevoke(c.owner(), "it cannot be told whether publisher %s may still publish: %v", display.Name(publisher.Name), err)
		case refusal != nil && (refusal.Topic != nil) == (c.Kind == topology.KindTopicPermission):
			r.BlockRevoke(c.owner(), "publisher %s would be refused: %s", display.Name(publisher.Name), refusal.Reason)
		}
	}
}

// findAffectedClients goes by what a connected user could be using, since the broker does not tell what it is.
func (c checkedChange) findAffectedClients(r *hazard.Report) {
	user := c.owner()
	if user == "" {
		return
	}
	connected := c.connectionsOf(user, c.name)
	if c.Kind == topology.KindUser {
		connected = c.connectionsOf(user, "")
	}
	if connected == 0 {
		return
	}
	has := fmt.Sprintf("user %s has %s", display.Name(user), display.Count(connected, "connection"))
	switch {
	case c.Kind == topology.KindUser && c.Action == Delete:
		r.BlockRevoke(user, "%s, which the broker closes at once", has)
	case c.Kind == topology.KindPermission && c.Action == Delete:
		r.BlockRevoke(user, "%s to the vhost, and could no longer publish or connect", has)
	case c.Kind == topology.KindPermission && c.Action == Update && !c.After.allowsAllOf(c.Before):
		if lost := c.lostRights(); lost != "" {
			r.BlockRevoke(user, "%s to the vhost, and could no longer %s", has, lost)
		} else {
			r.Warn("%s to the vhost; it keeps its rights to all that is there now, and may lose some to what its clients declare later", has)
		}
	case c.Kind == topology.KindTopicPermission && c.narrowsKeys() && c.before.has(exchangeRef(c.After.Exchange)):
		r.BlockRevoke(user, "%s to the vhost, and could no longer use some keys on %s", has, exchangeRef(c.After.Exchange))
	}
}

// mayCutOff is true of the changes that can end a connection of their user, or a channel on it.
func (c *Change) mayCutOff() bool {
	switch c.Kind {
	case topology.KindUser:
		return c.Action == Delete
	case topology.KindPermission:
		return c.Action == Delete || c.Action == Update && !c.After.allowsAllOf(c.Before)
	default:
		return c.Kind == topology.KindTopicPermission && c.narrowsKeys()
	}
}

// findCutOffShovels looks for those that log in as the user, and lose messages when they are stopped.
func (c checkedChange) findCutOffShovels(r *hazard.Report) {
	if !c.mayCutOff() {
		return
	}
	user, vhost := c.owner(), c.name
	if c.Kind == topology.KindUser {
		vhost = ""
	}
	if c.connectionsOf(user, vhost) == 0 {
		return
	}
	for _, home := range slices.Sorted(maps.Keys(c.definedLinks)) {
		for _, shovel := range c.definedLinks[home].Shovels {
			l := link.OfShovel(home, shovel)
			logsIn := func(address uri.Address) bool {
				return address.User == user && cmp.Or(vhost, address.Vhost) == address.Vhost
			}
			if harm := links.HarmOfStopping(l); harm != "" && slices.ContainsFunc(slices.Concat(l.From.Addresses, l.To.Addresses), logsIn) {
				r.BlockLoss(l.Name, "%s in vhost %s logs in as this user; once it is cut off it %s", l, display.Name(home), harm)
			}
		}
	}
}

// narrowsKeys takes the change of a topic permission. Without one, a user may use every key.
func (c *Change) narrowsKeys() bool {
	anyKey := &Object{Value: topology.Table{string(access.Write): ".*", string(access.Read): ".*"}}
	return c.After != nil && !c.After.allowsAllOf(cmp.Or(c.Before, anyKey))
}

// lostRights reads "write events; read billing.in", for the exchanges and queues that exist and stay.
func (c checkedChange) lostRights() string {
	names := []string{access.ExchangeName("")}
	for _, x := range topology.Resolve(c.before.vhost).Exchanges {
		names = append(names, access.ExchangeName(x.Name))
	}
	for _, q := range c.before.vhost.Queues {
		names = append(names, q.Name)
	}
	slices.Sort(names)
	// The broker's own come last, as they matter least.
	names = slices.Concat(slices.DeleteFunc(slices.Clone(names), facts.IsBrokerName), slices.Compact(filter(names, facts.IsBrokerName)))
	deleted := byRef(c.selected(Delete, topology.KindExchange, topology.KindQueue))
	var parts []string
	for _, operation := range access.Operations() {
		was, is, allowance := access.Compile(c.Before.pattern(operation)), access.Compile(c.After.pattern(operation)), pattern.Allowance
		lost := filter(names, func(name string) bool {
			allowed, unsure := was.Match(name, &allowance)
			stillAllowed, _ := is.Match(name, &allowance)
			stays := deleted[queueRef(name)] == nil && deleted[exchangeRef(name)] == nil && name != lock.QueueName
			return stays && (allowed || unsure != nil) && !stillAllowed
		})
		if len(lost) > 0 {
			parts = append(parts, string(operation)+" "+display.Names(lost))
		}
	}
	return strings.Join(parts, "; ")
}

func (c checkedChange) findPasswordInUse(r *hazard.Report) {
	if c.Kind == topology.KindUser && c.changesPassword() && c.connectionsOf(c.Name, "") > 0 {
		r.Warn("it has %s, whose clients cannot connect again with the old password", display.Count(c.connectionsOf(c.Name, ""), "connection"))
	}
}

func (c checkedChange) findMissingPassword(r *hazard.Report) {
	if c.Kind == topology.KindUser && c.Action == Create && c.After.Value[passwordEntry] == nil {
		r.Warn("it gets no password, so it can log in only with a certificate; password_env gives it one")
	}
}

func (c checkedChange) findReachedLimit(r *hazard.Report) {
	if c.Kind != topology.KindLimit || c.After.room() >= c.Before.room() {
		return
	}
	limit := c.After.limit()
	var present int
	var noun, whose string
	switch {
	case limit.Name == facts.MaxQueues:
		present, noun, whose = len(filter(c.after.Queues, func(q *topology.Queue) bool { return q.Name != lock.QueueName })), "queue", "the vhost"
	case limit.Name != facts.MaxConnections:
		return
	case limit.User == "":
		present, noun, whose = c.connectionsOf("", c.name), "connection", "the vhost"
	default:
		present, noun, whose = c.connectionsOf(limit.User, ""), "connection", "the user"
	}
	switch text := fmt.Sprintf("%s has %s, so the broker refuses any more", whose, display.Count(present, noun)); {
	case int64(present) < limit.Value:
		return
	case limit.User == "":
		r.Warn("%s; the lock takes one, so the next apply needs --no-lock", text)
	default:
		r.Warn("%s", text)
	}
}
