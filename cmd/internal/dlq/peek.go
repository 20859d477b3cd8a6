package dlq

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/lock"
	"github.com/rmqtopo/rmqtopo/internal/broker/mover"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

const (
	// loopDeaths is how often a message must have died in one place to suggest a loop.
	loopDeaths   = 3
	excerptBytes = 200
	shownHeaders = 30
)

// PeekOptions bound a look.
type PeekOptions struct {
	// Limit is how many messages are read, at most [MaxPeek]. Filter picks among those.
	// With All, every message is read, and Limit is how many of those picked are given.
	Limit int64
	All   bool
	Filter
	// Rotate allows a look under a delivery limit, by copies to the tail.
	Rotate bool
	Lock   lock.Options
	// Archive keeps each message whole.
	Archive bool
	// Identify gives each message its Fingerprint, which takes a hash of its whole body.
	Identify bool
	// Each, if not nil, is given the messages in place of the result.
	Each func(Message)
	// Copy, if not nil, gets each message that is picked as a line of an archive.
	Copy io.Writer
	// Progress, if not nil, is called after each message.
	Progress func(read, picked int64)
}

// PeekResult is the head of a queue, or all of it.
type PeekResult struct {
	FormatVersion int       `json:"format_version"`
	Vhost         string    `json:"vhost"`
	Queue         string    `json:"queue"`
	Messages      []Message `json:"messages"`
	// Ready is how many messages waited, Read how many of them were looked at, and Picked how many of those passed the filter.
	Ready  int64    `json:"ready"`
	Read   int64    `json:"read"`
	Picked int64    `json:"picked"`
	Groups []Group  `json:"groups"`
	Notes  []string `json:"notes"`
	// Error says why the look ended early, if it did.
	Error string `json:"error,omitempty"`
}

// Message is one message of a look.
type Message struct {
	// Position is 1 at the head of the queue.
	Position  int64          `json:"position"`
	Origin    Origin         `json:"origin"`
	Exception *Exception     `json:"exception,omitempty"`
	Deaths    []deaths.Entry `json:"x_death"`
	Replays   int64          `json:"replays"`
	// AgeSeconds runs from its newest death or its failure, or else from the timestamp property.
	AgeSeconds *int64 `json:"age_seconds"`
	// Loop says which count suggests a loop, if one does.
	Loop      string `json:"possible_loop,omitempty"`
	BodyBytes int    `json:"body_bytes"`
	*Archive

	// The rest is for people, and safe to print. JSON has it in the Archive.
	ID, ContentType, Excerpt string   `json:"-"`
	Headers                  []string `json:"-"`
	// Fingerprint picks this message again, with any that cannot be told from it.
	Fingerprint string `json:"-"`
}

// Exception is what a framework has recorded of a failure.
type Exception struct {
	Framework string `json:"framework"`
	Type      string `json:"type"`
	Message   string `json:"message"`
}

// Summary reads "Type: message", or has the one of them that is known.
func (e *Exception) Summary() string { return strings.Trim(e.Type+": "+e.Message, ": ") }

// Peek reads messages, and leaves them in the queue. With an error, there is a result if any was read.
func Peek(ctx context.Context, s *Source, options PeekOptions) (*PeekResult, error) {
	p := &peek{PeekOptions: options, now: time.Now(), result: &PeekResult{
		FormatVersion: output.FormatVersion, Vhost: s.vhost(), Queue: s.queue.Name, Messages: []Message{}, Notes: []string{},
	}}
	err := cmp.Or(p.run(ctx, s), p.copyErr)
	if err != nil && p.result.Read == 0 {
		return nil, err
	}
	if err != nil {
		p.result.Error = err.Error()
	}
	p.result.Ready, p.result.Picked, p.result.Groups = max(s.depth.Ready, p.result.Read), p.groups.total, p.groups.sorted()
	return p.result, err
}

// peek is a look in progress.
type peek struct {
	PeekOptions
	result  *PeekResult
	groups  grouping
	now     time.Time
	copyErr error
}

// Turns reports whether such a peek may copy messages to the tail, and so change the queue.
func (s *Source) Turns(options PeekOptions) bool {
	if s.limit != nil {
		return options.Rotate
	}
	return options.All && s.depth.Ready > mover.MaxBatch && s.queue.Type != topology.Stream && !s.queue.AutoDelete
}

func (p *peek) run(ctx context.Context, s *Source) error {
	if !s.Turns(p.PeekOptions) {
		limit, historian := p.Limit, s.historian()
		if p.All {
			limit = math.MaxInt64
		}
		if p.All && s.queue.AutoDelete && s.depth.Ready > mover.MaxBatch {
			p.result.Notes = append(p.result.Notes, "the queue is auto-delete, and messages cannot be copied to its tail, so all its messages were held until the end")
		}
		return s.look(ctx, limit, func(d *amqp.Delivery) {
			m := mover.FromDelivery(d)
			p.see(m, historian.read(m))
		})
	}
	if err := s.checkPass(); err != nil {
		return err
	}
	return s.inPass(ctx, passPlan{leavesMost: true, lock: p.Lock}, func(ctx context.Context, pass *pass) error {
		err := pass.run(ctx, p)
		p.result.Notes = pass.sortedNotes()
		return err
	})
}

func (p *peek) isDone() bool { return !p.All && p.result.Read >= p.Limit }

func (p *peek) wanted(context.Context) (int64, error) {
	if p.isDone() {
		return 0, nil
	}
	return mover.MaxBatch, nil
}

func (p *peek) judge(_ context.Context, m *mover.Message, h history) (send bool, err error) {
	p.see(m, h)
	return false, nil
}

func (*peek) settled(*mover.Message, error) {}

func (p *peek) see(m *mover.Message, h history) {
	p.result.Read++
	if p.Progress != nil {
		p.Progress(p.result.Read, p.groups.total)
	}
	if !p.picks(m, h) {
		return
	}
	p.groups.add(h)
	unmark(m)
	if p.Copy != nil && p.copyErr == nil {
		p.copyErr = writeRecord(p.Copy, p.result.Vhost, p.result.Queue, m, h.Origin)
	}
	if p.groups.total > p.Limit {
		return
	}
	m.Headers = verbatim.ShownHeaders(m.Headers)
	message := describe(m, h, p.now)
	message.Position = p.result.Read
	if p.Archive {
		message.Archive = newArchive(m)
	}
	if p.Identify {
		message.Fingerprint = identityOf(m, h).String()
	}
	if p.Each != nil {
		p.Each(message)
	} else {
		p.result.Messages = append(p.result.Messages, message)
	}
}

func describe(m *mover.Message, h history, now time.Time) Message {
	body := m.Content()
	message := Message{
		Origin: h.Origin, Deaths: h.deaths, Replays: h.replays, Loop: possibleLoop(h), BodyBytes: len(body),
		ID: m.MessageId, ContentType: m.ContentType, Excerpt: display.Text(clip(body)), Headers: applicationHeaders(m.Headers),
	}
	if !h.at.IsZero() {
		message.AgeSeconds = new(max(0, now.Unix()-h.at.Unix()))
	}
	if f := h.failure; f != nil && !f.Skipped {
		message.Exception = &Exception{f.Convention.Name, clip(f.ExceptionType), clip(f.ExceptionText)}
	}
	return message
}

// applicationHeaders gives NAME=VALUE for those that the history does not already tell.
func applicationHeaders(headers amqp.Table) (lines []string) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(headers)), func(name string) bool {
		return facts.IsDeathHeader(name) || name == replaysHeader || name == replayedAtHeader
	})
	for _, name := range names[:min(len(names), shownHeaders)] {
		text, isPlain := headerText(headers, name)
		if !isPlain {
			text = topology.FormatValue(broker.FromAMQP(amqp.Table{name: headers[name]})[name])
		}
		lines = append(lines, display.Text(name+"="+clip(text)))
	}
	if more := len(names) - shownHeaders; more > 0 {
		lines = append(lines, "and "+display.Number(more)+" more")
	}
	return lines
}

func possibleLoop(h history) string {
	for _, death := range h.deaths {
		if death.Count >= loopDeaths {
			return fmt.Sprintf("died %s in %s", display.Count(death.Count, "time"), display.Name(death.Queue))
		}
	}
	if h.replays >= loopDeaths-1 {
		return "came back after " + display.Count(h.replays, "replay")
	}
	return ""
}

// clip ends between characters, and keeps nothing of a long text in memory.
func clip[T string | []byte](text T) string {
	if len(text) <= excerptBytes {
		return string(text)
	}
	end := excerptBytes
	for end > excerptBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}
