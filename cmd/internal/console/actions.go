package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The kinds of job.
const search, download, replay, discard = "search", "download", "replay", "discard"

// jobRequest starts a search, or the preview of one of the other kinds.
type jobRequest struct {
	Kind  string `json:"kind"`
	Vhost string `json:"vhost"`
	Queue string `json:"queue"`
	// Selectors are flags of the dlq commands. Group and Fingerprints narrow them to what a search has shown.
	// Messages that cannot be told apart share a fingerprint, which is given once for each that is ticked.
	Selectors    []string `json:"selectors"`
	Group        string   `json:"group"`
	Fingerprints []string `json:"fingerprints"`
	// Rotate allows a look under a delivery limit. Hold allows one without writes to read more than a batch.
	Rotate bool `json:"rotate"`
	Hold   bool `json:"hold"`
	// The rest are the flags of replay. Zero sets no bound, or the default.
	To             string   `json:"to"`
	Limit          int64    `json:"limit"`
	Rate           int64    `json:"rate"`
	MaxReplays     int64    `json:"max_replays"`
	DropExpiration bool     `json:"drop_expiration"`
	AllowDataLoss  []string `json:"allow_data_loss"`

	isConfirmed bool
}

// limit keeps a job from taking the unlisted twins of a message that is ticked.
func (r jobRequest) limit() int64 {
	ticked := int64(len(r.Fingerprints))
	if r.Limit > 0 && ticked > 0 {
		return min(r.Limit, ticked)
	}
	return cmp.Or(r.Limit, ticked)
}

func (r jobRequest) describe(what string) string {
	return fmt.Sprintf("the %s of %s in vhost %s", what, display.Name(r.Queue), display.Name(r.Vhost))
}

func (r jobRequest) selection() string {
	text := cmp.Or(display.ShellLine(r.Selectors...), "no selector")
	if r.Group != "" {
		text += ", group " + r.Group
	}
	if len(r.Fingerprints) > 0 {
		text += ", " + display.Count(len(r.Fingerprints), "message") + " ticked"
	}
	if r.To != "" {
		text += ", to " + display.Name(r.To)
	}
	return display.Text(text)
}

var errReadOnly = errors.New("this console changes nothing: start it with --allow-writes")

func (c *Console) startJob(r *http.Request) (jobView, error) {
	request, err := decode[jobRequest](r)
	if err != nil {
		return jobView{}, err
	}
	filter, err := c.options.ParseSelectors(request.Selectors)
	filter.Fingerprints = request.Fingerprints
	if request.Group != "" {
		filter.Groups = []string{request.Group}
	}
	switch {
	case err != nil:
		return jobView{}, err
	case min(request.Limit, request.Rate, request.MaxReplays) < 0:
		return jobView{}, errors.New("a limit or a rate cannot be negative")
	case request.Kind == search:
		return c.begin(request, search, c.look(filter))
	case request.Kind == download:
		return c.begin(request, download, c.copyToFile(filter))
	case !c.options.AllowWrites:
		return jobView{}, errReadOnly
	case request.Kind == replay:
		return c.begin(request, "preview of a replay", c.previewReplay(filter))
	case request.Kind == discard:
		return c.begin(request, "preview of a discard", c.previewDiscard(filter))
	}
	return jobView{}, fmt.Errorf("there is no job %q", request.Kind)
}

// begin opens the queue afresh, so that each guard judges the broker as it is now.
func (c *Console) begin(request jobRequest, what string, run work) (jobView, error) {
	if err := c.checkVhost(request.Vhost); err != nil {
		return jobView{}, err
	}
	return c.jobs.start(request, request.describe(what), func(ctx context.Context, j *job) error {
		return c.withBroker(ctx, func(writer *broker.Writer, _ *broker.Overview) error {
			source, err := dlq.Open(ctx, writer, request.Vhost, request.Queue)
			if err != nil {
				return err
			}
			j.update(func(v *jobView) { v.Ready = source.Ready() })
			j.note(source.Notes()...)
			return run(ctx, j, source)
		})
	})
}

// writing is the only way in which a job changes the broker.
func (c *Console) writing(j *job, source *dlq.Source, write func(lock.Options) error) error {
	if !c.options.AllowWrites {
		return errReadOnly
	}
	if warning := source.CrashWarning(); warning != "" {
		j.note(warning)
	}
	title := j.snapshot().Title
	c.options.Log(fmt.Sprintf("%s begins (%s)", title, j.request.selection()))
	err := write(lock.Options{Timeout: time.Minute, Waiting: func(held *lock.HeldError) { j.note("waiting: " + held.Error()) }})
	view, end := j.snapshot(), "ended"
	if err != nil {
		end = "stopped (" + display.Text(err.Error()) + ")"
	}
	if err != nil && view.Examined > 0 {
		j.note("no message is lost, but if the connection broke, up to " + display.Number(mover.MaxBatch) + " that were under way may now exist twice")
	}
	c.options.Log(fmt.Sprintf("%s %s, with %s of %s", title, end, display.Number(view.Picked), display.Count(view.Ready, "message")))
	return err
}

// confirmation has the queue's name, which a discard needs as the command needs --allow-data-loss.
type confirmation struct {
	Queue string `json:"queue"`
}

// confirmJob runs what a preview has shown. The page cannot change that by now.
func (c *Console) confirmJob(r *http.Request) (jobView, error) {
	given, err := decode[confirmation](r)
	if err != nil {
		return jobView{}, err
	}
	preview, err := c.jobs.find(r.PathValue("id"))
	if err != nil {
		return jobView{}, err
	}
	if preview.request.Kind == discard && given.Queue != preview.request.Queue {
		return jobView{}, errors.New("type the queue's name to discard its messages")
	}
	confirmed := preview.exchangeConfirmed(nil)
	if confirmed == nil {
		return jobView{}, errors.New("there is no preview to confirm: make a new one")
	}
	request := preview.request
	request.isConfirmed = true
	view, err := c.begin(request, request.Kind, confirmed)
	if err != nil {
		preview.exchangeConfirmed(confirmed)
	}
	return view, err
}

func (j *job) exchangeConfirmed(next work) (before work) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	before, j.confirmed = j.confirmed, next
	return before
}

func (c *Console) previewReplay(filter dlq.Filter) work {
	return func(ctx context.Context, j *job, source *dlq.Source) error {
		r := j.request
		options := dlq.ReplayOptions{
			Filter: filter, Limit: r.limit(), Rate: r.Rate, To: r.To, MaxReplays: cmp.Or(r.MaxReplays, dlq.DefaultMaxReplays),
			DropExpiration: r.DropExpiration, AllowDataLoss: r.AllowDataLoss, DryRun: true,
		}
		shown, err := c.replay(ctx, j, source, options)
		if err != nil || shown.Replayed == 0 {
			return err
		}
		options.DryRun, options.Shown, options.Limit = false, shown, shown.Replayed
		j.exchangeConfirmed(func(ctx context.Context, j *job, source *dlq.Source) error {
			_, err := c.replay(ctx, j, source, options)
			return err
		})
		return nil
	}
}

func (c *Console) replay(ctx context.Context, j *job, source *dlq.Source, options dlq.ReplayOptions) (result *dlq.ReplayResult, err error) {
	err = c.writing(j, source, func(locking lock.Options) error {
		options.Lock, options.Progress = locking, func(r *dlq.ReplayResult) { j.progress(r.Examined, r.Replayed) }
		result, err = dlq.Replay(ctx, source, options)
		if result != nil {
			j.progress(result.Examined, result.Replayed)
			j.note(result.Notes...)
			j.update(func(v *jobView) { v.Outcomes = outcomesOf(result) })
		}
		return err
	})
	return result, err
}

type outcomeView struct {
	Count int64  `json:"count"`
	Text  string `json:"text"`
	// Cause is "" for messages that are sent. Target names the queue or exchange at fault.
	Cause  dlq.Cause `json:"cause"`
	Target string    `json:"target"`
}

func outcomesOf(result *dlq.ReplayResult) []outcomeView {
	outcomes := []outcomeView{}
	for _, sent := range result.Targets {
		outcomes = append(outcomes, outcomeView{Count: sent.Count, Text: "to " + sent.String()})
	}
	for _, stayed := range result.Stayed {
		outcomes = append(outcomes, outcomeView{stayed.Count, stayed.Message, stayed.Cause, stayed.Name})
	}
	return outcomes
}

func (c *Console) previewDiscard(filter dlq.Filter) work {
	return func(ctx context.Context, j *job, source *dlq.Source) error {
		options := dlq.RemoveOptions{Filter: filter, Limit: j.request.limit(), DryRun: true}
		shown, err := c.remove(ctx, j, source, options)
		if err != nil || shown.Removed() == 0 {
			return err
		}
		options.DryRun, options.Shown = false, shown
		j.exchangeConfirmed(func(ctx context.Context, j *job, source *dlq.Source) error {
			_, err := c.remove(ctx, j, source, options)
			return err
		})
		return nil
	}
}

func (c *Console) remove(ctx context.Context, j *job, source *dlq.Source, options dlq.RemoveOptions) (result *dlq.RemoveResult, err error) {
	err = c.writing(j, source, func(locking lock.Options) error {
		options.Lock, options.Progress = locking, func(r *dlq.RemoveResult) { j.progress(r.Examined, r.Removed()) }
		result, err = dlq.Remove(ctx, source, options)
		if result != nil {
			j.progress(result.Examined, result.Removed())
			j.note(result.Notes...)
			j.update(func(v *jobView) { v.Groups = groupsOf(result.Groups) })
		}
		return err
	})
	return result, err
}
