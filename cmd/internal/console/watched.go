package console

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// watchedQueues remembers which queues keep dead letters, as finding them reads every vhost.
type watchedQueues struct {
	mutex   sync.Mutex
	queues  []dlq.Watched
	notices []string
	// foundAt and version say when they were found, and with which picture.
	foundAt time.Time
	version int
}

// findWatched takes those of the files, which have thresholds, and any other that the broker's own topology shows.
func (c *Console) findWatched(ctx context.Context, reader *broker.Reader) ([]dlq.Watched, []string, error) {
	w, shown := &c.watched, c.lastPicture()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if time.Since(w.foundAt) < 3*brokerRereadAfter && w.version == shown.version {
		return w.queues, w.notices, nil
	}
	vhosts, notices, err := c.readVhosts(ctx, reader)
	if err != nil {
		return nil, nil, err
	}
	var all []dlq.Watched
	for _, vhost := range vhosts {
		if i := slices.IndexFunc(shown.vhosts, func(v *topology.Resolved) bool { return v.Vhost.Name == vhost.Name }); i >= 0 && c.options.Files != nil {
			all = append(all, dlq.Watch(shown.vhosts[i])...)
		}
		all = append(all, dlq.Watch(topology.Resolve(vhost))...)
	}
	w.queues, w.notices, w.foundAt, w.version = nil, plainEach(notices), time.Now(), shown.version
	for _, same := range group.By(all, func(q dlq.Watched) [2]string { return [2]string{q.Vhost, q.Queue} }) {
		w.queues = append(w.queues, same[0])
	}
	return w.queues, w.notices, nil
}

type deadLettersView struct {
	Queues  []watchedView `json:"queues"`
	Notices []string      `json:"notices"`
	// Reasons are those that a search can select by.
	Reasons []string `json:"reasons"`
}

type watchedView struct {
	dlq.QueueStatus
	Label      string `json:"label"`
	VhostLabel string `json:"vhost_label"`
	Problem    string `json:"problem"`
}

// deadLetterQueues reads no message.
func (c *Console) deadLetterQueues(r *http.Request) (view deadLettersView, err error) {
	ctx, cancel := context.WithTimeout(r.Context(), brokerPatience)
	defer cancel()
	err = c.withBroker(ctx, func(writer *broker.Writer, _ *broker.Overview) error {
		watched, notices, err := c.findWatched(ctx, writer.Reader)
		if err != nil {
			return err
		}
		status, err := dlq.ReadStatus(ctx, writer.Reader, watched)
		if err != nil {
			return err
		}
		view = deadLettersView{[]watchedView{}, notices, dlq.Reasons()}
		for _, q := range status.Queues {
			view.Queues = append(view.Queues, watchedView{q, display.Name(q.Name), display.Name(q.Vhost), q.Problem()})
		}
		return nil
	})
	return view, err
}
