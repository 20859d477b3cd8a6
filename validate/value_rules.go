package validate

import (
	"fmt"
	"time"

	"github.com/rmqtopo/rmqtopo/internal/text/units"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/lifetime"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var priorityOverflow = Rule{
	Name:     "priority-overflow",
	Severity: Info,
	Summary:  "A full priority queue with drop-head loses its highest priority first.",
	Doc: `drop-head removes the message that would be delivered next, which in a priority queue is the most
urgent one. With reject-publish the publisher is told instead.`,
	Bad: `queues:
  jobs: {max_priority: 5, max_length: 1000}
`,
	Good: `queues:
  jobs: {max_priority: 5, max_length: 1000, overflow: reject-publish}
`,
	check: checkPriorityOverflow,
}

var durationUnit = Rule{
	Name:     "duration-unit",
	Severity: Warning,
	Summary:  "A time looks like seconds, and the broker reads milliseconds.",
	Doc: `An expires of 3600 deletes a queue after 3.6 seconds without a consumer. The rule reports a value that is a round time
if read as seconds, but not as milliseconds. Round means whole hours for a TTL, and whole minutes for expires. It also
reports an expires of less than a second.`,
	Bad: `queues:
  orders: {}
policies:
  tidy: {pattern: ^orders, definition: {expires: 3600}}
`,
	Good: `queues:
  orders: {}
policies:
  tidy: {pattern: ^orders, definition: {expires: 3600000}}
`,
	check: checkDurationUnits,
}

var streamRetentionCoarse = Rule{
	Name:     "stream-retention-coarse",
	Severity: Info,
	Summary:  "A stream's retention is finer than its segments, so it keeps more than it says.",
	Doc: `A stream removes only whole segments, and never the one that it is writing. A segment is 500 MB unless the
stream says otherwise. This reports a size limit below the segment size, and an age of less than a day with the default size.`,
	Bad: `queues:
  log: {type: stream, max_length_bytes: 10MB}
`,
	Good: `queues:
  log:
    type: stream
    max_length_bytes: 10MB
    arguments: {x-stream-max-segment-size-bytes: 1000000}
`,
	check: checkStreamRetention,
}

func checkPriorityOverflow(p *pass) {
	var causes group.Groups[cause, subject]
	for _, q := range p.Queues {
		if !q.External && q.MaxPriority.Value > 0 && effective.DropsOldest(q) {
			p.blame(&causes, cause{
				q.MaxPriority.From.Pos, "at the length limit the message of highest priority is the one that goes, since it is the head",
				"set overflow: reject-publish",
			}, ofQueue(q.Queue))
		}
	}
	p.reportCauses(causes)
}

const secondsPerDay = 24 * 60 * 60

// looksLikeSeconds reports whether a number of milliseconds is rounder as seconds. As those, it must be a multiple of step.
func looksLikeSeconds(value int64, step time.Duration) bool {
	const longest = 365 * secondsPerDay
	if value <= 0 || value > longest {
		return false
	}
	meant, actual := time.Duration(value)*time.Second, time.Duration(value)*time.Millisecond
	return meant%step == 0 && actual%time.Second != 0 || meant%(24*time.Hour) == 0 && actual%time.Minute != 0
}

func checkDurationUnits(p *pass) {
	var causes group.Groups[cause, subject]
	blame := func(q *topology.QueueSettings, key string, duration topology.Setting[int64]) {
		if policy := duration.From.Policy; policy != nil && p.silenced(ofPolicy(policy, topology.KindPolicy)) {
			return
		}
		meant := duration.Value * time.Second.Milliseconds()
		p.blame(&causes, cause{
			pos:     duration.From.Pos,
			message: fmt.Sprintf("%s%s is %d milliseconds, which is %s and not %s", key, byPolicy(duration.From), duration.Value, units.FormatDuration(duration.Value), units.FormatDuration(meant)),
			fix:     fmt.Sprintf("write %d, or silence this rule if the time is meant", meant),
		}, ofQueue(q.Queue))
	}
	for _, q := range p.Queues {
		// The times of a queue for one delay are computed, and may be any number.
		if q.External || lifetime.IsForOneDelay(q, p.Version) {
			continue
		}
		if looksLikeSeconds(q.MessageTTL.Value, time.Hour) {
			blame(q, setting.MessageTTL, q.MessageTTL)
		}
		if expires := q.Expires.Value; looksLikeSeconds(expires, time.Minute) || expires > 0 && expires < time.Second.Milliseconds() {
			blame(q, setting.Expires, q.Expires)
		}
	}
	p.reportCauses(causes)
}

func checkStreamRetention(p *pass) {
	var causes group.Groups[cause, subject]
	for _, q := range p.Queues {
		if q.Type != topology.Stream || q.External {
			continue
		}
		segment, isStated := effective.SegmentSize(q)
		seconds, _ := units.ParseMaxAge(q.MaxAge.Value)
		tooCoarse := func(pos topology.Position, retention, size string) {
			p.blame(&causes, cause{
				pos:     pos,
				message: fmt.Sprintf("only whole segments of %s are removed, so it keeps more than %s", units.FormatSize(segment), retention),
				fix:     fmt.Sprintf("set %s to %s", setting.Argument(setting.SegmentSize), size),
			}, ofQueue(q.Queue))
		}
		switch {
		case q.MaxLengthBytes.Set && q.MaxLengthBytes.Value < segment:
			tooCoarse(q.MaxLengthBytes.From.Pos, "its limit of "+units.FormatSize(q.MaxLengthBytes.Value), "a fraction of the limit")
		case seconds > 0 && seconds < secondsPerDay && !isStated:
			tooCoarse(q.MaxAge.From.Pos, "the last "+units.FormatDuration(seconds*time.Second.Milliseconds())+" until one is full", "what arrives in a fraction of that time")
		}
	}
	p.reportCauses(causes)
}
