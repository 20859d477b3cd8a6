package console

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"mime"
	"net/http"
	"os"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
)

// The most of a search's messages that the page gets, by count and by the bytes of their text.
const (
	shownMessages = 200
	shownBytes    = 8 << 20
)

func (c *Console) look(filter dlq.Filter) work {
	return func(ctx context.Context, j *job, source *dlq.Source) error {
		messages, size := []messageView{}, 0
		err := c.peek(ctx, j, source, dlq.PeekOptions{Filter: filter, Archive: true, Identify: true, Each: func(m dlq.Message) {
			if len(messages) < shownMessages && size < shownBytes {
				messages = append(messages, describeMessage(m))
				size += messages[len(messages)-1].size()
			}
		}})
		j.update(func(v *jobView) { v.Messages = messages })
		return err
	}
}

// peek reads the whole queue if it may. Without writes it cannot turn a deep one, and so reads one batch, unless it may hold more.
func (c *Console) peek(ctx context.Context, j *job, source *dlq.Source, options dlq.PeekOptions) error {
	options.All, options.Limit, options.Progress = true, shownMessages, j.progress
	options.Rotate = j.request.Rotate && c.options.AllowWrites
	if source.HasDeliveryLimit() && !options.Rotate {
		j.update(func(v *jobView) { v.Needs = "rotate" })
	}
	if source.Turns(options) && !c.options.AllowWrites {
		options.All, options.Limit = false, dlq.MaxPeek
		if !j.request.Hold {
			options.Limit = mover.MaxBatch
			j.update(func(v *jobView) { v.Needs = "hold" })
		}
	}
	read := func(locking lock.Options) error {
		options.Lock = locking
		result, err := dlq.Peek(ctx, source, options)
		if result != nil {
			j.progress(result.Read, result.Picked)
			j.note(result.Notes...)
			j.update(func(v *jobView) { v.Ready, v.Groups = result.Ready, groupsOf(result.Groups) })
		}
		return err
	}
	if source.Turns(options) {
		return c.writing(j, source, read)
	}
	return read(lock.Options{})
}

// copyToFile leaves the messages in the queue, since nothing shows that a browser has saved them.
func (c *Console) copyToFile(filter dlq.Filter) work {
	return func(ctx context.Context, j *job, source *dlq.Source) error {
		file, err := os.CreateTemp("", "rmqtopo-")
		if err != nil {
			return err
		}
		// Without a name it cannot outlast a crash. Windows refuses this, and it is removed with the job there.
		_ = os.Remove(file.Name())
		j.update(func(*jobView) { j.file = file })
		lines := bufio.NewWriter(file)
		return errors.Join(c.peek(ctx, j, source, dlq.PeekOptions{Filter: filter, Copy: lines, Each: func(dlq.Message) {}}), lines.Flush())
	}
}

func (c *Console) serveFile(w http.ResponseWriter, r *http.Request) {
	j, err := c.jobs.find(r.PathValue("id"))
	if err != nil || j.request.Kind != download || j.snapshot().Running || j.snapshot().Error != "" {
		http.Error(w, "There is no such download.", http.StatusNotFound)
		return
	}
	w.Header().Set("Content-Type", "application/jsonl")
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": j.request.Queue + ".jsonl"}))
	if _, err := io.Copy(w, io.NewSectionReader(j.file, 0, math.MaxInt64)); err != nil {
		panic(http.ErrAbortHandler) // A file that is cut short must not look whole.
	}
}
