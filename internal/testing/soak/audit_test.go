package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// quietPatience is how long missing messages are looked for after the queues last showed any.
	// It outlasts the delay of the broker's counts and a link's pause before it connects again.
	quietPatience = 15 * time.Second
	// fullPatience outlasts the three minutes after which a held-back dead letter is tried again.
	fullPatience = 4 * time.Minute
)

// audit empties the queues, strikes the balance and probes the routes.
func (p *play) audit(ctx context.Context, result *result) error {
	if err := p.cluster.calmly(ctx, func() error { return errors.Join(p.checkOpen(ctx, result), p.survey(ctx)) }); err != nil {
		return err
	}
	result.unfinished = slices.ContainsFunc(p.expected.vhost.Exchanges, func(e *topology.Exchange) bool { return isTemporary(e.Name) })
	c := p.newCollector()
	if err := p.settle(ctx, c); err != nil {
		result.fail(unreadable, err.Error())
	}
	wrong, err := p.probe(ctx, c)
	if len(wrong) > 0 {
		result.fail(misrouted, abridge(wrong))
	}
	c.close()
	// The probes came last in each queue, so by now the duplicates have been read too.
	result.balance = p.strikeBalance()
	for _, where := range sortedNames(result.missing) {
		ids := result.missing[where]
		result.fail(lostMessages, fmt.Sprintf("%d missing from %s: %s", len(ids), where, abridge(ids)))
	}
	p.ledger.mutex.Lock()
	defer p.ledger.mutex.Unlock()
	for _, what := range sortedNames(p.ledger.altered) {
		result.fail(alteredMessages, what+": "+abridge(p.ledger.altered[what]))
	}
	return err
}

// survey notes which queues to read, and how they should be routed to: as the new topology
// says or, after a refusal, as the broker's listing does.
func (p *play) survey(ctx context.Context) error {
	p.expected = p.model.after
	if !p.history.finished {
		vhost, err := p.listedVhost(ctx)
		if err != nil {
			return err
		}
		p.expected = newRoutes(vhost, p.link)
	}
	listed, err := p.listQueues(ctx)
	for _, queue := range listed {
		// A fault can leave a new queue half made. A run that refuses promises nothing of it.
		unused := p.before.Queues[p.oldName(queue.Name)] == nil && !isTemporary(queue.Name) && len(p.expected.waysTo(queue.Name)) == 0
		if p.history.finished || !unused {
			p.history.queues = append(p.history.queues, queue.Name)
		}
	}
	return err
}

// settle collects until nothing is missing, or nothing more can come. Messages may still be on
// a link, on their way to a dead-letter queue, or coming back from a consumer.
func (p *play) settle(ctx context.Context, c *collector) error {
	var quiet, waited time.Duration
	previous := -1
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		err := p.cluster.calmly(ctx, func() error { return c.collect(ctx) })
		b := p.strikeBalance()
		open := b.lost() + b.excusedTotal()
		// An excuse may so far stand for a message that has only not been read yet.
		if err == nil && b.lost() == 0 && (open == 0 || open == previous) {
			return nil
		}
		if open != previous || p.holdsMessages(ctx) {
			quiet = 0
		}
		previous = open
		if quiet > quietPatience || waited > fullPatience || !sleep(ctx, pause) {
			return err
		}
		// Only the pauses count, so that time lost to a fault of the node uses up no patience.
		quiet += pause
		waited += pause
	}
}

func (p *play) strikeBalance() balance {
	p.history.outages = p.cluster.outagesSince(p.began)
	return accountant{p.round, p.model, p.ledger, p.history}.strike()
}

func (p *play) holdsMessages(ctx context.Context) bool {
	listed, _ := p.listQueues(ctx)
	return slices.ContainsFunc(listed, func(queue listedQueue) bool { return queue.Messages > 0 })
}
