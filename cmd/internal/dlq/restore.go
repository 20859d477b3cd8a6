package dlq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/room"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// restoreBytes ends a batch of large messages early.
const restoreBytes = 16 << 20

// RestoreOptions say which of an archive's messages are published.
type RestoreOptions struct {
	File string
	// Skip is how many are passed over first, and Limit the most to publish. Zero sets no bound.
	Skip, Limit int64
}

// RestoreResult is what a restore did, or for a dry run would do.
type RestoreResult struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	Queue         string `json:"queue"`
	DryRun        bool   `json:"dry_run"`
	File          string `json:"file"`
	// InFile counts the archive's messages. Restored follow the Skipped without a gap.
	InFile   int64    `json:"in_file"`
	Skipped  int64    `json:"skipped"`
	Restored int64    `json:"restored"`
	Notes    []string `json:"notes"`
	// Error says why it ended early, if it did.
	Error string `json:"error,omitempty"`
}

// CheckRestore reads the whole archive, so that a damaged one is refused before anything is published.
// The result is that of a dry run into this queue.
func (s *Source) CheckRestore(options RestoreOptions) (*RestoreResult, error) {
	result := &RestoreResult{FormatVersion: output.FormatVersion, Vhost: s.vhost(), Queue: s.queue.Name, DryRun: true, File: options.File}
	if s.owned[s.queue.Name] {
		return nil, fmt.Errorf("queue %q belongs to a connection or a plugin: name another with --to", s.queue.Name)
	}
	notes := map[string]bool{}
	isTorn, err := s.eachArchived(options.File, func(r *record, _ *mover.Message) error {
		result.InFile++
		if r.AMQP10 != nil && !facts.NativeAMQP10.In(s.live.Version) {
			notes["this broker cannot keep messages from AMQP 1.0 whole, so those have only their body, ids and simple headers"] = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if isTorn {
		notes["the last line is cut short, and is skipped. If an archive was killed, its queue still has that message"] = true
	}
	result.Skipped = min(options.Skip, result.InFile)
	result.Restored = min(result.InFile-result.Skipped, cmp.Or(options.Limit, math.MaxInt64))
	result.Notes = append([]string{}, slices.Sorted(maps.Keys(notes))...)
	return result, nil
}

func (s *Source) eachArchived(path string, each func(*record, *mover.Message) error) (isTorn bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return false, cmp.Or(err, fmt.Errorf("%s is not a regular file, and an archive is read twice: once to check it", path))
	}
	_, isTorn, err = readRecords(file, path, func(r *record, _ []byte) error {
		m, err := r.message(facts.NativeAMQP10.In(s.live.Version))
		if err != nil {
			return err
		}
		return each(r, m)
	})
	return isTorn, err
}

// Restore publishes what [Source.CheckRestore] has counted into the source's queue, in order. The file stays as it is.
func Restore(ctx context.Context, s *Source, checked RestoreResult, locking lock.Options) (*RestoreResult, error) {
	r := &restoration{source: s, wanted: checked.Restored, result: &checked, rooms: newRooms(s), historian: s.historian()}
	checked.DryRun, checked.Restored = false, 0
	if r.wanted == 0 {
		return r.result, nil
	}
	if err := s.writer.CheckAlarms(ctx); err != nil {
		return nil, fmt.Errorf("no message was sent: %w", err)
	}
	held, err := lock.Acquire(ctx, s.writer, []string{s.vhost()}, locking)
	if err != nil {
		return nil, err
	}
	defer held.Release()
	// A stop waits for the batch, so that the count is exact.
	inHand := context.WithoutCancel(ctx)
	err = mover.WithSender(inHand, s.writer, s.vhost(), inletPrefix, func(sender mover.Sender) error {
		r.send = func() ([]error, error) { return sender.Send(inHand, r.batch) }
		return r.run(held.Context())
	})
	if err != nil {
		r.result.Error = err.Error()
	}
	return r.result, err
}

// restoration is a restore in progress.
type restoration struct {
	source    *Source
	rooms     *rooms
	historian historian
	result    *RestoreResult
	wanted    int64

	send       func() (verdicts []error, err error)
	batch      []*mover.Message
	batchBytes int64
}

var errEnough = errors.New("the rest of the archive is not wanted")

func (r *restoration) run(ctx context.Context) error {
	var position int64
	var stopped error
	_, err := r.source.eachArchived(r.result.File, func(archived *record, m *mover.Message) error {
		position++
		if position <= r.result.Skipped {
			return nil
		}
		r.keepOrigin(archived.Origin, m)
		stopped = r.add(ctx, m)
		if stopped != nil || position == r.result.Skipped+r.wanted {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = stopped
	}
	return cmp.Or(r.flush(), err)
}

// keepOrigin adds a header only where the exchange by which the message came says where it belongs.
// It will arrive by one of ours.
func (r *restoration) keepOrigin(origin Origin, m *mover.Message) {
	restored := *m
	restored.Exchange = mover.InletName(inletPrefix, r.source.queue.Name)
	if r.historian.read(&restored).Origin != origin && r.historian.read(m).Origin == origin && origin.From != "" {
		m.SetHeader(exchangeHeader, m.Exchange)
	}
}

// add stays within the queue's length limit, past which it would push out other messages or refuse these.
func (r *restoration) add(ctx context.Context, m *mover.Message) error {
	m.Queue = r.source.queue.Name
	size := room.MessageSize(&m.Publishing, r.source.live.Version)
	fits := func() (bool, error) {
		full, err := r.rooms.reserve(ctx, []string{m.Queue}, size)
		return full == "", err
	}
	isReserved, err := false, context.Cause(ctx)
	if err == nil && len(r.batch) < mover.MaxBatch && r.batchBytes < restoreBytes {
		isReserved, err = fits()
	}
	if err == nil && !isReserved {
		if err := r.flush(); err != nil {
			return err
		}
		if _, err := r.rooms.renew(ctx); err != nil {
			return err
		}
		isReserved, err = fits()
	}
	if err != nil || !isReserved {
		return cmp.Or(err, fmt.Errorf("queue %q is at its length limit", m.Queue))
	}
	r.batch, r.batchBytes = append(r.batch, m), r.batchBytes+size
	return nil
}

func (r *restoration) flush() error {
	verdicts, err := r.send()
	batch := r.batch
	r.batch, r.batchBytes = nil, 0
	for i, verdict := range verdicts {
		if verdict != nil {
			return fmt.Errorf("message %s did not arrive, though some that follow it may have: %w", display.Number(r.result.Skipped+r.result.Restored+1), verdict)
		}
		r.result.Restored++
		r.noteIf(batch[i].ForeignUser, r.source.foreignUserNote())
		r.noteIf(batch[i].Trimmed, trimmedNote)
	}
	return err
}

func (r *restoration) noteIf(holds bool, note string) {
	if holds && !slices.Contains(r.result.Notes, note) {
		r.result.Notes = append(r.result.Notes, note)
	}
}
