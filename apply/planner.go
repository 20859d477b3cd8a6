package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/migrate"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Connection says how to reach a broker. The environment is not consulted.
type Connection struct {
	// URL is that of the management API, with any path prefix. The default is
	// http://localhost:15672, as guest.
	URL string
	// AMQPURL defaults to the same host and credentials, on the port that the broker
	// lists or else the standard one.
	AMQPURL string
	// Username and Password apply where URL has none.
	Username, Password string
	// PasswordFile holds the password, and overrides the other two places.
	PasswordFile string
	// CACert, ClientCert and ClientKey are PEM files, for both protocols.
	CACert, ClientCert, ClientKey string
	// Timeout bounds each request. The default is a minute.
	Timeout time.Duration
	// Token is an OAuth 2 token, which logs in on both protocols in place of a user and a password.
	// TokenFile holds one and overrides Token. It is read for each login, so it may be renewed meanwhile.
	Token, TokenFile string
}

// PlanOptions choose what a plan covers.
type PlanOptions struct {
	// Prune deletes unmanaged objects within the topology's prune bounds.
	Prune bool
	// Targets, unless nil, limit the plan to some objects and what they need.
	Targets *Targets
}

// Targets choose objects by name. A user's name also stands for its permissions and limits.
type Targets struct {
	// Globs each match at least one name. Only * is special in them.
	Globs []string
}

// NewPlan compares a topology with a broker. It only reads, and needs no permission beyond
// access to the vhosts; see [Plan.Unchecked]. It reads the secrets that it needs from the environment
// and their files. If the two cannot be compared, as when an external object or a secret is missing,
// the error is a [topology.Problems].
func NewPlan(ctx context.Context, connection Connection, desired *topology.Topology, options PlanOptions) (*Plan, error) {
	if err := options.check(desired); err != nil {
		return nil, err
	}
	reader, err := broker.ReaderFor(ctx, broker.Config(connection))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	p := planner{reader: reader, counter: &counter{reader: reader}, started: time.Now()}
	var cluster *Cluster
	var identifying errgroup.Group
	identifying.Go(func() (err error) { cluster, err = p.clusterFor(ctx, desired); return err })
	vhosts, err := p.planAll(ctx, desired, options)
	if err := cmp.Or(identifying.Wait(), err); err != nil {
		return nil, err
	}
	plan := newPlan(cluster, vhosts)
	if slices.ContainsFunc(plan.inputs, vhostInputs.needsTopology) {
		plan.source = topologySource{desired.Files, desired.Environment, desired.Variables}
	}
	return plan, nil
}

func (o PlanOptions) check(desired *topology.Topology) error {
	if desired == nil || len(desired.Vhosts) == 0 {
		return errors.New("the topology declares nothing")
	}
	if o.Prune {
		return checkPruneBounds(desired)
	}
	return nil
}

// planner makes plans. It holds nothing that can write.
type planner struct {
	reader *broker.Reader
	// snapshot lasts for one reading of the plan's vhosts.
	snapshot *broker.Snapshot
	counter  *counter
	// started is the moment that no count may be older than.
	started time.Time
	// tags are those of the account that applies, and nil in a plan, which another account may carry out.
	tags    []string
	allowed Allowances
}

// vhostsAtOnce is small because reading one vhost takes seven requests.
const vhostsAtOnce = 4

func (p planner) afresh(ctx context.Context) planner {
	p.snapshot = broker.NewSnapshot(ctx, p.reader)
	return p
}

// forEachVhost stops at the first error, but gathers the problems of all.
func forEachVhost(ctx context.Context, count int, step func(ctx context.Context, i int) error) error {
	problems := make([]topology.Problems, count)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(vhostsAtOnce)
	for i := range count {
		group.Go(func() error {
			if err := step(ctx, i); !errors.As(err, &problems[i]) {
				return err
			}
			return nil
		})
	}
	return cmp.Or(group.Wait(), asError(slices.Concat(problems...)))
}

func asError(problems topology.Problems) error {
	if len(problems) == 0 {
		return nil
	}
	slices.SortStableFunc(problems, func(a, b topology.Problem) int { return a.Pos.Compare(b.Pos) })
	return problems
}

func (p planner) planAll(ctx context.Context, desired *topology.Topology, options PlanOptions) ([]*vhostPlan, error) {
	p = p.afresh(ctx)
	vhosts, err := p.readAll(ctx, desired, options.Prune)
	if err != nil {
		return nil, err
	}
	if options.Prune {
		shareChanges(vhosts, shovelChanges(vhosts, options))
	}
	if err := forEachVhost(ctx, len(vhosts), func(ctx context.Context, i int) error { return p.diff(ctx, vhosts[i], options.Prune) }); err != nil {
		return nil, err
	}
	if options.Targets != nil {
		if err := checkTargets(options.Targets.Globs, vhosts); err != nil {
			return nil, err
		}
		narrow(options.Targets.Globs, vhosts...)
	}
	shareChanges(vhosts, changesOf(vhosts))
	linked, missing, err := p.readLinkedVhosts(vhosts, desired.Others)
	if err != nil {
		return nil, err
	}
	if err := asError(p.checkReferences(vhosts, linked, missing)); err != nil {
		return nil, err
	}
	return vhosts, p.assessAll(ctx, vhosts, linked)
}

// readAll starts each vhost's plan with its two sides. They are sorted by name.
func (p planner) readAll(ctx context.Context, desired *topology.Topology, prune bool) ([]*vhostPlan, error) {
	users, err := p.usersToPrune(desired, prune)
	if err != nil {
		return nil, err
	}
	followsLinks := slices.ContainsFunc(slices.Concat(desired.Vhosts, desired.Others), hasLinks)
	vhosts := make([]*vhostPlan, len(desired.Vhosts))
	err = forEachVhost(ctx, len(vhosts), func(ctx context.Context, i int) (err error) {
		declared := newIndex(desired.Vhosts[i])
		wanted := scopeOfFile(declared, prune)
		wanted.users = append(wanted.users, users.listedIn(declared.vhost.Name)...)
		wanted.links = wanted.links || followsLinks
		if vhosts[i], err = p.read(ctx, declared.vhost.Name, wanted); err != nil {
			return err
		}
		vhosts[i].prunedUsers = users
		return vhosts[i].declare(declared, prune)
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(vhosts, func(a, b *vhostPlan) int { return cmp.Compare(a.name, b.name) })
	return vhosts, nil
}

func (p planner) usersToPrune(desired *topology.Topology, prune bool) (none prunedUsers, err error) {
	if !slices.ContainsFunc(desired.Vhosts, func(v *topology.Vhost) bool { return slices.Contains(prunedKinds(v, prune), topology.KindUser) }) {
		return none, nil
	}
	accounts, err := p.snapshot.Accounts()
	if err != nil {
		return none, unlessDenied(err)
	}
	return chooseUsersToPrune(desired, accounts, p.account()), nil
}

// account is "" with a token, whose name need not be that of the broker's own user.
func (p planner) account() string {
	if p.reader.UsesToken() {
		return ""
	}
	return p.reader.Username()
}

// shovelChanges are found ahead of the rest, since they decide which queues and exchanges pruning must spare.
func shovelChanges(vhosts []*vhostPlan, options PlanOptions) (changes []*Change) {
	for _, v := range filter(vhosts, func(v *vhostPlan) bool { return v.scope.ownsLinks }) {
		trial := *v
		trial.diffLive(options.Prune)
		changes = append(changes, filter(trial.changes, func(c *Change) bool {
			return c.Kind == topology.KindShovel && (options.Targets == nil || c.isTargeted(options.Targets.Globs))
		})...)
	}
	return changes
}

func changesOf(vhosts []*vhostPlan) (changes []*Change) {
	for _, v := range vhosts {
		changes = append(changes, v.changes...)
	}
	return changes
}

func shareChanges(vhosts []*vhostPlan, changes []*Change) {
	for _, v := range vhosts {
		v.everyChange = changes
	}
}

func (p planner) assessAll(ctx context.Context, vhosts []*vhostPlan, linked []*topology.Vhost) error {
	joinByLinks(vhosts, linked, linked)
	for _, v := range vhosts {
		v.outside = linked
	}
	return forEachVhost(ctx, len(vhosts), func(ctx context.Context, i int) error { return p.assess(ctx, vhosts[i]) })
}

// read starts a vhost's plan with the broker's side.
func (p planner) read(ctx context.Context, name string, wanted scope) (*vhostPlan, error) {
	var beside sync.WaitGroup
	defer beside.Wait()
	if wanted.links {
		beside.Go(func() { _, _ = p.snapshot.Links() }) // The snapshot keeps the answer for readScope.
	}
	state, readErr := p.reader.ReadListings(ctx, name, listingsOfAllKinds()...)
	if readErr != nil && !errors.Is(readErr, broker.ErrNotFound) {
		return nil, readErr
	}
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	v := &vhostPlan{name: name, version: overview.Version, before: missingVhost(name, overview.Version), scope: wanted, account: p.account()}
	if state == nil {
		return v, p.readScope(ctx, v, state)
	}
	if v.fence, err = migrate.FenceOf(ctx, p.reader, state); err != nil {
		return nil, err
	}
	if err := v.setState(state); err != nil {
		return nil, err
	}
	return v, p.readScope(ctx, v, state)
}

func (p planner) diff(ctx context.Context, v *vhostPlan, prune bool) error {
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return err
	}
	if prune && len(v.desired.vhost.Prune.Only) > 0 {
		if err := v.readLinks(ctx, p.snapshot); err != nil {
			return err
		}
	}
	return asError(v.diffUntilStable(prune, overview))
}

// diffUntilStable finds the changes, and the vhost that they leave. An exchange that a cascade takes
// protects nothing from pruning, so each one found calls for another round. Otherwise the next plan
// would have more to prune.
func (v *vhostPlan) diffUntilStable(prune bool, overview *broker.Overview) topology.Problems {
	v.setRenames(v.declaredRenames())
	start := *v
	for {
		v.diffLive(prune)
		if problems := v.problems(overview); len(problems) > 0 {
			return problems
		}
		v.project()
		if !prune || len(v.cascaded) <= len(start.cascaded) {
			return nil
		}
		start.cascaded = v.cascaded
		*v = start
	}
}
