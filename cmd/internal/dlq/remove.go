package dlq

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
)

// RemoveOptions say which messages leave a queue for good.
type RemoveOptions struct {
	Filter
	// Limit is the most messages to remove. Zero sets no bound.
	Limit int64
	// Out is the archive that takes them. Without one they are discarded.
	Out    string
	DryRun bool
	// Shown, if not nil, is a dry run's result, and no message is removed that was not in it.
	Shown *RemoveResult
	Lock  lock.Options
	// Progress, if not nil, is called after each batch.
	Progress func(*RemoveResult)
}

// RemoveResult is what an archive or a discard did, or for a dry run would do.
type RemoveResult struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	Queue         string `json:"queue"`
	DryRun        bool   `json:"dry_run"`
	// File is "" for a discard.
	File string `json:"file,omitempty"`
	// Ready is how many messages waited at the start, and Examined how many of them were judged.
	Ready    int64 `json:"ready"`
	Examined int64 `json:"examined"`
	// One of Archived and Discarded is set.
	Archived  *int64 `json:"archived,omitempty"`
	Discarded *int64 `json:"discarded,omitempty"`
	// Unwritable counts the messages that were picked, and stay as no archive can hold them.
	Unwritable int64    `json:"unwritable,omitempty"`
	Groups     []Group  `json:"groups"`
	Notes      []string `json:"notes"`
	// Error says why it ended early, if it did.
	Error string `json:"error,omitempty"`

	// Samples are the first few, for people.
	Samples   []Message `json:"-"`
	previewed previewed
}

// Removed is how many messages were archived or discarded.
func (r *RemoveResult) Removed() int64 { return *cmp.Or(r.Archived, r.Discarded) }

const removalSamples = 3

// CheckRemove refuses a removal that could not work. It returns the most messages that it would remove.
func (s *Source) CheckRemove(options RemoveOptions) (int64, error) {
	err := s.checkPass()
	if err == nil && options.Out != "" {
		_, err = s.inspectArchive(options.Out)
	}
	return min(s.depth.Ready, cmp.Or(options.Limit, math.MaxInt64)), err
}

// Remove archives or discards messages that were ready when the source was opened.
// Once it has begun there is a result, also with an error.
func Remove(ctx context.Context, s *Source, options RemoveOptions) (*RemoveResult, error) {
	if err := s.checkPass(); err != nil {
		return nil, err
	}
	r := &removal{RemoveOptions: options, pending: map[*mover.Message]history{}}
	plan := passPlan{
		removes: !options.DryRun, lock: options.Lock, commit: r.commit, progress: r.reportProgress,
		leavesMost: options.Limit == 0 && (options.DryRun || !options.IsEmpty()), takesArrivals: options.Shown != nil,
	}
	err := s.inPass(ctx, plan, r.run)
	return r.result, err
}

// removal is a run in progress.
type removal struct {
	RemoveOptions
	pass *pass
	// archive is nil for a discard, and for a dry run.
	archive *archiveFile
	result  *RemoveResult
	groups  grouping
	// pending are the messages of the current batch that are to go.
	pending map[*mover.Message]history
}

func (r *removal) run(ctx context.Context, p *pass) (err error) {
	if r.Out != "" && !r.DryRun {
		if r.archive, err = p.source.openArchive(r.Out); err != nil {
			return err
		}
	}
	r.pass, r.result = p, &RemoveResult{
		FormatVersion: output.FormatVersion, Vhost: p.source.vhost(), Queue: p.source.queue.Name, DryRun: r.DryRun, File: r.Out, Ready: p.ready,
		previewed: previewed{},
	}
	if r.Out != "" {
		r.result.Archived = &r.groups.total
	} else {
		r.result.Discarded = &r.groups.total
	}
	err = p.run(ctx, r)
	if r.archive != nil {
		err = errors.Join(err, r.archive.close(err == nil))
	}
	if r.Shown != nil && err == nil {
		r.Shown.previewed.noteMissing(p)
	}
	r.result.Examined, r.result.Groups, r.result.Notes = p.examined, r.groups.sorted(), p.sortedNotes()
	if err != nil {
		r.result.Error = err.Error()
	}
	return err
}

func (r *removal) commit() error {
	if r.archive == nil {
		return nil
	}
	return r.archive.commit()
}

func (r *removal) reportProgress() {
	r.result.Examined = r.pass.examined
	if r.Progress != nil {
		r.Progress(r.result)
	}
}

func (r *removal) left() int64 {
	limit := cmp.Or(r.Limit, math.MaxInt64)
	if r.Shown != nil {
		limit = min(limit, r.Shown.Removed())
	}
	return limit - r.groups.total - int64(len(r.pending))
}

func (r *removal) isDone() bool { return r.left() <= 0 }

func (r *removal) wanted(context.Context) (int64, error) { return r.left(), nil }

func (r *removal) judge(_ context.Context, m *mover.Message, h history) (send bool, err error) {
	isPicked := r.picks(m, h)
	if isPicked && r.Shown != nil {
		isPicked = r.Shown.previewed.take(identityOf(m, h))
	}
	if !isPicked {
		return false, nil
	}
	if r.Out != "" && !hasOnlyTextNames(m.Headers) {
		r.result.Unwritable++
		return false, nil
	}
	unmark(m)
	if len(r.result.Samples) < removalSamples {
		sample := *m
		sample.Headers = verbatim.ShownHeaders(m.Headers)
		r.result.Samples = append(r.result.Samples, describe(&sample, h, time.Now()))
		r.result.Samples[len(r.result.Samples)-1].Position = r.pass.examined
	}
	if r.DryRun {
		r.result.previewed[identityOf(m, h)]++
		r.groups.add(h)
		return false, nil
	}
	if r.archive != nil {
		if err := r.archive.add(m, h.Origin); err != nil {
			return false, err
		}
	}
	m.Drop, r.pending[m] = true, h
	return true, nil
}

func (r *removal) settled(m *mover.Message, verdict error) {
	if verdict == nil {
		r.groups.add(r.pending[m])
	}
	delete(r.pending, m)
}
