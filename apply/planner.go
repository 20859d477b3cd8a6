package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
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
}

// PlanOptions choose what a plan covers.
type PlanOptions struct {
	// Prune deletes unmanaged objects within the topology's prune bounds.
	Prune bool
	// Targets, unless nil, limit the plan to some objects and what they need.
	Targets *Targets
}

// Targets choose exchanges, queues and policies by name.
type Targets struct {
	// Globs each match at least one name. Only * is special in them.
	Globs []string
}

// NewPlan compares a topology with a broker. It only reads, and needs no permission beyond
// access to the vhosts. If the two cannot be compared, as when an external object is missing,
// the error is a [topology.Problems].
func NewPlan(ctx context.Context, connection Connection, desired *topology.Topology, options PlanOptions) (*Plan, error) {
	if err := options.check(desired); err != nil {
		return nil, err
	}
	reader, err := broker.NewReader(broker.Config(connection))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	p := planner{reader: reader, counter: &counter{reader: reader}, started: time.Now()}
	var cluster *Cluster
	var identifying errgroup.Group
	identifying.Go(func() (err error) { cluster, err = p.cluster(ctx, false); return err })
	vhosts, err := p.planAll(ctx, desired, options)
	if err := cmp.Or(err, identifying.Wait()); err != nil {
		return nil, err
	}
	return newPlan(cluster, vhosts), nil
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
	reader  *broker.Reader
	counter *counter
	// started is the moment that no count may be older than.
	started time.Time
	// tags are those of the account that applies, and nil in a plan, which another account may carry out.
	tags    []string
	allowed Allowances
}

// vhostsAtOnce is small because reading one vhost takes seven requests.
const vhostsAtOnce = 4

func (p planner) planAll(ctx context.Context, desired *topology.Topology, options PlanOptions) ([]*vhostPlan, error) {
	vhosts := make([]*vhostPlan, len(desired.Vhosts))
	problems := make([]topology.Problems, len(desired.Vhosts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(vhostsAtOnce)
	for i, vhost := range desired.Vhosts {
		group.Go(func() (err error) {
			vhosts[i], err = p.plan(ctx, vhost, options)
			if errors.As(err, &problems[i]) {
				return nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if all := slices.Concat(problems...); len(all) > 0 {
		slices.SortStableFunc(all, func(a, b topology.Problem) int { return a.Pos.Compare(b.Pos) })
		return nil, all
	}
	slices.SortFunc(vhosts, func(a, b *vhostPlan) int { return cmp.Compare(a.name, b.name) })
	if options.Targets != nil {
		return vhosts, checkTargets(options.Targets.Globs, vhosts)
	}
	return vhosts, nil
}

// read starts a vhost's plan with the broker's side.
func (p planner) read(ctx context.Context, name string) (*vhostPlan, error) {
	state, readErr := p.reader.ReadListings(ctx, name, listingsOfAllKinds()...)
	if readErr != nil && !errors.Is(readErr, broker.ErrNotFound) {
		return nil, readErr
	}
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	v := &vhostPlan{name: name, version: overview.Version, before: missingVhost(name, overview.Version)}
	if state == nil {
		return v, nil
	}
	if v.fence, err = migrate.FenceOf(ctx, p.reader, state); err != nil {
		return nil, err
	}
	return v, v.setState(state)
}

func (p planner) plan(ctx context.Context, desired *topology.Vhost, options PlanOptions) (*vhostPlan, error) {
	v, err := p.read(ctx, desired.Name)
	if err != nil {
		return nil, err
	}
	overview, err := p.reader.Overview(ctx)
	if err != nil {
		return nil, err
	}
	v.desired = newIndex(desired)
	if options.Prune && len(desired.Prune.Only) > 0 {
		if err := v.readLinks(ctx, p.reader); err != nil {
			return nil, err
		}
	}
	if problems := v.diffUntilStable(options.Prune, overview); len(problems) > 0 {
		return nil, problems
	}
	if options.Targets != nil {
		v.narrow(options.Targets.Globs)
	}
	return v, p.assess(ctx, v)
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

// replan reads a vhost again and finds what is left of the changes that were reviewed for it.
func (p planner) replan(ctx context.Context, reviewed []*Change, inputs vhostInputs) (*vhostPlan, error) {
	v, err := p.read(ctx, inputs.Vhost)
	if err != nil {
		return nil, err
	}
	if !v.before.exists && !slices.ContainsFunc(reviewed, func(c *Change) bool { return c.Kind == topology.KindVhost }) {
		return nil, &StaleError{v.name, []string{"the vhost has been deleted"}}
	}
	if err := v.rebase(reviewed, inputs, v.unfinished()); err != nil {
		return nil, err
	}
	if err := p.assess(ctx, v); err != nil {
		return nil, err
	}
	return v, v.unreviewedSideEffects(reviewed, inputs)
}
