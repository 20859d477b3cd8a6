package soak

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

const (
	// mostRuns ends a round that other rounds' faults keep disturbing.
	mostRuns = 12
	// queueInfancy is how long after its declaration a killed node can forget a quorum queue.
	queueInfancy = 2 * time.Second
)

// stage is where one round after another is played.
type stage struct {
	cluster *cluster
	// node is the one that the traffic and the tool connect to, the tool through the proxy.
	node   int
	broker *testbroker.Broker
	proxy  *testbroker.Proxy
	binary string
	folder string
}

// play is a round under way.
type play struct {
	*stage
	*round
	vhost, farVhost string
	// file holds the new topology.
	file  string
	model *model
	// expected is how probes should be routed, once the tool is done.
	expected *routes
	ledger   *ledger
	history  history
	events   map[event]int
	// began is when the live traffic did.
	began time.Time
	// firstWrite is closed when the tool first writes.
	firstWrite chan struct{}
}

func (s *stage) play(ctx context.Context, r *round) *result {
	started := time.Now()
	vhost := fmt.Sprintf("soak-%d-%s", r.seed, strings.ToLower(rand.Text()[:6]))
	p := &play{
		stage: s, round: r, vhost: vhost, farVhost: vhost + "-far", file: filepath.Join(s.folder, "after.yaml"),
		model: newModel(r, vhost), ledger: newLedger(), events: map[event]int{}, firstWrite: make(chan struct{}),
	}
	result := &result{round: r}
	err := s.cluster.calmly(ctx, func() error { return p.setUp(ctx) })
	if err == nil {
		err = p.operate(ctx, result)
	}
	err = errors.Join(err, s.cluster.calmly(ctx, func() error { return p.tearDown(ctx) }))
	if err != nil {
		result.fail(brokenTrial, err.Error())
	}
	result.took = time.Since(started)
	return result
}

func (p *play) vhosts() []string {
	if p.link == nil {
		return []string{p.vhost}
	}
	return []string{p.vhost, p.farVhost}
}

// setUp makes the old topology by the broker's own import, so that it does not rest on the tool.
func (p *play) setUp(ctx context.Context) error {
	if err := os.WriteFile(p.file, []byte(p.wanted().text()), 0o600); err != nil {
		return err
	}
	for _, vhost := range p.vhosts() {
		if err := p.broker.Request(ctx, http.MethodPut, testbroker.Path("vhosts", vhost), struct{}{}, nil); err != nil {
			return err
		}
	}
	definitions := json.RawMessage(must(must(p.before.load(p.vhost, p.version)).Definitions()))
	if err := p.broker.Request(ctx, http.MethodPost, testbroker.Path("definitions", p.vhost), definitions, nil); err != nil {
		return err
	}
	declared := time.Now()
	if p.connectionLimit != noLimit {
		if err := p.limitConnections(ctx, p.connectionLimit); err != nil {
			return err
		}
	}
	if p.link != nil {
		if err := p.startLink(ctx); err != nil {
			return err
		}
	}
	for _, s := range p.streams {
		if err := p.publishBacklog(ctx, s); err != nil {
			return err
		}
	}
	sleep(ctx, queueInfancy-time.Since(declared))
	return nil
}

// tearDown leaves a slow deletion to go on by itself. One of a vhost with a dead quorum queue
// takes minutes, for which no node could be harmed.
func (p *play) tearDown(ctx context.Context) error {
	deleted := make(chan error, 1)
	go func() {
		var errs []error
		for _, vhost := range p.vhosts() {
			errs = append(errs, p.broker.Request(ctx, http.MethodDelete, testbroker.Path("vhosts", vhost), nil, nil))
		}
		deleted <- errors.Join(errs...)
	}()
	select {
	case err := <-deleted:
		return err
	case <-time.After(10 * time.Second):
		return nil
	}
}

// startTraffic returns once the consumers that come before the tool have subscribed.
func (p *play) startTraffic(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var clients sync.WaitGroup
	for _, s := range p.streams {
		clients.Go(func() {
			if s.every > 0 && p.awaitOnset(ctx, s.onset) {
				p.publish(ctx, s)
			}
		})
	}
	for _, c := range p.consumers {
		subscribing, subscribed := context.WithCancel(ctx)
		clients.Go(func() {
			defer subscribed()
			if p.awaitOnset(ctx, c.onset) {
				p.consume(ctx, c, subscribed)
			}
		})
		if !c.onset.late {
			sleep(subscribing, time.Minute)
		}
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

func (p *play) awaitOnset(ctx context.Context, o onset) bool {
	if !o.late {
		return true
	}
	select {
	case <-p.firstWrite:
		return sleep(ctx, o.delay)
	case <-ctx.Done():
		return false
	}
}

// operate runs the tool under traffic, again after each fault as an operator would, and then audits.
func (p *play) operate(ctx context.Context, result *result) error {
	p.began = time.Now()
	stopTraffic := p.startTraffic(ctx)
	defer stopTraffic()
	sleep(ctx, p.lead)
	retriesLeft := p.retries
	for again := true; again; {
		var harms map[faultKind]int
		err := p.cluster.calmly(ctx, func() error {
			harms = p.cluster.harmsSoFar()
			return nil
		})
		if err != nil {
			return err
		}
		if len(result.runs) == 0 {
			p.history.toolStarted = time.Now()
		}
		last, err := p.runTool(ctx, harms)
		result.runs = append(result.runs, last)
		if err != nil {
			return err
		}
		err = p.cluster.calmly(ctx, func() error {
			again = len(result.runs) < mostRuns && needsRerun(result.runs, harms, p.cluster.harmsSoFar())
			if dead := last.deadQueue(); dead != "" && harms[killBroker] == p.cluster.harmsSoFar()[killBroker] && len(result.runs) < mostRuns {
				// All nodes ran throughout, so the operator deletes the queue as the tool advises.
				again = true
				return p.broker.Request(ctx, http.MethodDelete, testbroker.Path("queues", p.vhost, dead), nil, nil)
			}
			if !again && last.exitCode == refusedCode && retriesLeft > 0 {
				retriesLeft--
				again = true
			}
			if !again {
				// No run follows that could mend a queue which a kill takes now.
				sleep(ctx, queueInfancy)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	stopTraffic()
	p.conclude(result)
	return p.audit(ctx, result)
}

// needsRerun reports whether a fault may be why the last run failed, or may have undone what it
// did. An operator also does as the tool asks, until that has twice come to the same.
func needsRerun(runs []run, harmsBefore, harmsNow map[faultKind]int) bool {
	last := runs[len(runs)-1]
	switch {
	case last.hung:
		return false
	case harmsNow[killBroker] > harmsBefore[killBroker]:
		return true
	case last.exitCode == 0:
		return false
	case len(last.landed) > 0 || !maps.Equal(harmsBefore, harmsNow):
		return true
	default:
		repeated := len(runs) > 1 && causeOf(runs[len(runs)-2]) == causeOf(last)
		return last.asksForRerun() && !repeated
	}
}

// conclude draws from the runs how the round ended.
func (p *play) conclude(result *result) {
	last := result.runs[len(result.runs)-1]
	p.history.finished = last.exitCode == 0
	p.history.clustered = len(p.cluster.nodes) > 1
	for _, r := range result.runs {
		if slices.ContainsFunc(r.landed, func(kind faultKind) bool { return kind != interruptTool }) {
			p.history.cutShort = true
		}
		if r.hung {
			result.fail(hung, "a run had to be ended")
		}
		if r.exitCode == goPanicCode {
			result.fail(crashed, "a run ended in a panic")
		}
	}
	if !p.history.finished {
		result.refusal = causeOf(last)
	}
}

// The exit codes of an apply that does not finish, and of a Go program that panics.
const (
	refusedCode = 1
	goPanicCode = 2
)
