package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// brokerPatience bounds a read whose result the page waits for.
const brokerPatience = 20 * time.Second

// pulsePatience is how long the broker has to show that it is there.
const pulsePatience = 6 * time.Second

const vhostsAtOnce = 4

var errNoBroker = errors.New("there is no broker: start the console with --url")

type brokerView struct {
	// State is "none", "up" or "down".
	State       string      `json:"state"`
	Address     string      `json:"address"`
	Version     string      `json:"version"`
	Problem     string      `json:"problem"`
	AllowWrites bool        `json:"allow_writes"`
	Queues      []queueLoad `json:"queues"`
	// Latest is the job in progress, or else the last if it was confirmed. A page that was loaded again knows of neither.
	Latest *jobView `json:"latest"`
}

type queueLoad struct {
	Vhost     string `json:"vhost"`
	Name      string `json:"name"`
	Messages  int64  `json:"messages"`
	Consumers *int   `json:"consumers"`
}

// withBroker fails if there is none, if it does not answer, or if the files may be for another cluster.
func (c *Console) withBroker(ctx context.Context, work func(*broker.Writer, *broker.Overview) error) error {
	if c.options.Broker == nil {
		return errNoBroker
	}
	if c.options.Files != nil && c.shown.good.Load() == nil {
		if good, _ := c.current(ctx); good == nil {
			return errors.New("the files must be readable first, as they may be for another cluster")
		}
	}
	writer, err := broker.NewWriter(*c.options.Broker)
	if err != nil {
		return err
	}
	defer writer.Close()
	pulse, cancel := context.WithTimeoutCause(ctx, pulsePatience, errors.New("it does not answer"))
	defer cancel()
	overview, err := writer.Overview(pulse)
	if err != nil {
		return err
	}
	if err := overview.RequireCluster(c.lastPicture().topology.Cluster); err != nil {
		return err
	}
	return work(writer, overview)
}

// brokerState gives the load of the vhosts that the query names.
func (c *Console) brokerState(r *http.Request) (brokerView, error) {
	view := brokerView{State: "none", AllowWrites: c.options.AllowWrites, Queues: []queueLoad{}, Latest: c.jobs.latest()}
	if c.options.Broker == nil {
		return view, nil
	}
	view.State, view.Address = "down", c.options.BrokerAddress
	ctx, cancel := context.WithTimeout(r.Context(), brokerPatience)
	defer cancel()
	view.Problem = describeProblems(c.withBroker(ctx, func(writer *broker.Writer, overview *broker.Overview) (failure error) {
		view.State, view.Version = "up", overview.Version.String()
		for _, vhost := range r.URL.Query()["vhost"] {
			loads, err := c.loadsIn(ctx, writer.Reader, vhost)
			if !errors.Is(err, broker.ErrNotFound) { // The plan says that it is missing.
				failure = cmp.Or(failure, err)
			}
			view.Queues = append(view.Queues, loads...)
		}
		return failure
	}))
	return view, nil
}

func (c *Console) checkVhost(vhost string) error {
	if only := c.options.Vhost; only != "" && vhost != only {
		return fmt.Errorf("this console was started for vhost %s alone", display.Name(only))
	}
	return nil
}

func (c *Console) loadsIn(ctx context.Context, reader *broker.Reader, vhost string) (loads []queueLoad, err error) {
	if err := c.checkVhost(vhost); err != nil {
		return nil, err
	}
	counts, err := reader.QueueCounts(ctx, vhost)
	if err != nil {
		return nil, err
	}
	consumers, err := reader.Consumers(ctx, vhost)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		load := queueLoad{Vhost: vhost, Name: name, Messages: counts[name].Messages}
		if consumers != nil {
			load.Consumers = new(consumers[name])
		}
		if counts[name].Known {
			loads = append(loads, load)
		}
	}
	return loads, nil
}

// readVhosts passes over any that cannot be read, with a notice, so that one vhost in trouble does not hide the others.
func (c *Console) readVhosts(ctx context.Context, reader *broker.Reader) (vhosts []*topology.Vhost, notices []string, err error) {
	listed := []*topology.Vhost{{Name: c.options.Vhost}}
	if c.options.Vhost == "" {
		if listed, err = reader.Vhosts(ctx); err != nil {
			return nil, nil, err
		}
	}
	states, failures := make([]*broker.State, len(listed)), make([]error, len(listed))
	var reading errgroup.Group
	reading.SetLimit(vhostsAtOnce)
	for i, vhost := range listed {
		reading.Go(func() error {
			states[i], failures[i] = reader.ReadVhost(ctx, vhost.Name)
			return nil
		})
	}
	_ = reading.Wait() // Each failure is kept in its place.
	for i, state := range states {
		if failures[i] != nil {
			notices = append(notices, "passed over: "+failures[i].Error())
			continue
		}
		state.Vhost.Queues = slices.DeleteFunc(state.Vhost.Queues, func(q *topology.Queue) bool { return facts.IsOwnName(q.Name) })
		state.Vhost.Bindings = slices.DeleteFunc(state.Vhost.Bindings, func(b *topology.Binding) bool { return facts.IsOwnName(b.Source) || facts.IsOwnName(b.Destination) })
		state.Vhost.Exchanges = slices.DeleteFunc(state.Vhost.Exchanges, func(x *topology.Exchange) bool { return facts.IsOwnName(x.Name) })
		vhosts = append(vhosts, state.Vhost)
	}
	if len(vhosts) == 0 {
		return nil, nil, cmp.Or(cmp.Or(failures...), errors.New("this account sees no vhost: give it permissions on one (^$ is enough)"))
	}
	return vhosts, notices, context.Cause(ctx)
}
