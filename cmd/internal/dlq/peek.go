package dlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/cmd/internal/output"
	"github.com/rmqtopo/rmqtopo/internal/broker/deaths"
	"github.com/rmqtopo/rmqtopo/internal/broker/verbatim"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

const (
	// loopDeaths is how often a message must have died in one place to suggest a loop.
	loopDeaths   = 3
	excerptBytes = 200
)

// PeekOptions bound a look.
type PeekOptions struct {
	// Limit is how many messages are read, at most [MaxPeek]. Filter picks among those.
	Limit int64
	Filter
	// Archive keeps each message whole.
	Archive bool
}

// PeekResult is the head of a queue.
type PeekResult struct {
	FormatVersion int    `json:"format_version"`
	Vhost         string `json:"vhost"`
	Queue         string `json:"queue"`
	// Ready is how many messages waited, and Read how many of them were looked at.
	Ready    int64     `json:"ready"`
	Read     int64     `json:"read"`
	Groups   []Group   `json:"groups"`
	Messages []Message `json:"messages"`
}

// Group counts the messages of one origin.
type Group struct {
	Origin
	Count int64 `json:"count"`
	Loops int64 `json:"possible_loops"`
}

// Message is one message of a look.
type Message struct {
	// Position is 1 at the head of the queue.
	Position int64          `json:"position"`
	Origin   Origin         `json:"origin"`
	Deaths   []deaths.Entry `json:"x_death"`
	Replays  int64          `json:"replays"`
	// AgeSeconds runs from the newest x-death entry, or else from the timestamp property.
	AgeSeconds *int64 `json:"age_seconds"`
	// Loop says which count suggests a loop, if one does.
	Loop      string `json:"possible_loop,omitempty"`
	BodyBytes int    `json:"body_bytes"`
	*Archive

	// The rest is for people. JSON has it in the Archive.
	ID, ContentType, Excerpt string `json:"-"`
}

// Peek reads the head of the queue, and leaves it there.
func Peek(ctx context.Context, s *Source, options PeekOptions) (*PeekResult, error) {
	result := &PeekResult{FormatVersion: output.FormatVersion, Vhost: s.vhost(), Queue: s.queue.Name, Messages: []Message{}}
	historian, now := s.historian(), time.Now()
	err := s.look(ctx, options.Limit, func(d *amqp.Delivery) {
		result.Read++
		d.Headers = verbatim.ShownHeaders(d.Headers)
		h := historian.read(d.Exchange, d.RoutingKey, d.Headers)
		if !options.matches(h.Origin) {
			return
		}
		message := Message{
			Position: result.Read, Origin: h.Origin, Deaths: h.deaths, Replays: h.replays, AgeSeconds: age(h, d.Timestamp, now),
			Loop: possibleLoop(h), BodyBytes: len(d.Body), ID: d.MessageId, ContentType: d.ContentType, Excerpt: excerpt(d.Body),
		}
		if options.Archive {
			message.Archive = newArchive(d)
		}
		result.Messages = append(result.Messages, message)
	})
	if err != nil {
		return nil, err
	}
	result.Ready, result.Groups = max(s.depth.Ready, result.Read), groupByOrigin(result.Messages)
	return result, nil
}

func age(h history, published, now time.Time) *int64 {
	since := published
	if h.died() && !h.deaths[0].Time.IsZero() {
		since = h.deaths[0].Time
	}
	if !deaths.IsPlausible(since) {
		return nil
	}
	return new(max(0, now.Unix()-since.Unix()))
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

// excerpt is safe to print, and ends between characters.
func excerpt(body []byte) string {
	if len(body) <= excerptBytes {
		return display.Text(string(body))
	}
	end := excerptBytes
	for end > excerptBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	return display.Text(string(body[:end])) + "..."
}

// groupByOrigin puts the largest first.
func groupByOrigin(messages []Message) []Group {
	groups, index := []Group{}, map[Origin]int{}
	for _, message := range messages {
		i, known := index[message.Origin]
		if !known {
			i, index[message.Origin] = len(groups), len(groups)
			groups = append(groups, Group{Origin: message.Origin})
		}
		groups[i].Count++
		if message.Loop != "" {
			groups[i].Loops++
		}
	}
	slices.SortFunc(groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.From, b.From), cmp.Compare(a.Key, b.Key))
	})
	return groups
}
