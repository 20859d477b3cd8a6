package soak

import (
	"context"
	"fmt"
	"slices"
	"time"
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
	listed, err := p.listQueues(ctx)
	if err != nil {
		return err
	}
	for _, queue := range listed {
		p.history.queues = append(p.history.queues, queue.Name)
	}
	c, err := p.newCollector(ctx)
	if err != nil {
		return err
	}
	defer c.close()
	result.balance, err = p.settle(ctx, c)
	if err != nil {
		result.fail(unreadable, err.Error())
	}
	for _, where := range sortedNames(result.missing) {
		ids := result.missing[where]
		result.fail(lostMessages, fmt.Sprintf("%d missing from %s: %s", len(ids), where, abridge(ids)))
	}
	wrong, err := p.probe(ctx, c)
	if len(wrong) > 0 {
		result.fail(misrouted, abridge(wrong))
	}
	p.ledger.mutex.Lock()
	defer p.ledger.mutex.Unlock()
	for _, what := range sortedNames(p.ledger.altered) {
		result.fail(alteredMessages, what+": "+abridge(p.ledger.altered[what]))
	}
	return err
}

// settle collects until nothing is missing, or nothing more can come. Messages may still be on
// a link, on their way to a dead-letter queue, or coming back from a consumer.
func (p *play) settle(ctx context.Context, c *collector) (balance, error) {
	books := accountant{p.round, p.model, p.ledger, p.history}
	started, lastBusy := time.Now(), time.Now()
	previous := -1
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 3*time.Second) {
		err := c.collect(ctx, p.history.queues)
		b := books.strike()
		// An excuse must not pass for a message that has only not been read yet.
		open := b.lost() + b.excusedTotal()
		if err == nil && b.lost() == 0 && (open == 0 || open == previous) {
			return b, nil
		}
		if open != previous || p.holdsMessages(ctx) {
			lastBusy = time.Now()
		}
		previous = open
		if time.Since(lastBusy) > quietPatience || time.Since(started) > fullPatience || !sleep(ctx, pause) {
			return b, err
		}
	}
}

func (p *play) holdsMessages(ctx context.Context) bool {
	listed, _ := p.listQueues(ctx)
	return slices.ContainsFunc(listed, func(queue listedQueue) bool { return queue.Messages > 0 })
}
