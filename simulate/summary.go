package simulate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// fates gathers the clauses of a summary. Queues that share a fate share a clause.
type fates struct {
	order  []fate
	places map[fate][]string
	seen   map[fate]map[string]int
}

// fate is a clause around a list of places.
type fate struct{ before, after string }

func (f *fates) add(possible bool, verb, place, after string) {
	if possible {
		f.addClause("may be "+verb, place, after)
	} else {
		f.addClause("is "+verb, place, after)
	}
}

func (f *fates) addClause(before, place, after string) {
	key := fate{before, after}
	if f.seen[key] == nil {
		f.order = append(f.order, key)
		f.seen[key] = map[string]int{}
	}
	f.seen[key][place]++
	if f.seen[key][place] == 1 {
		f.places[key] = append(f.places[key], place)
	}
}

func (f *fates) clauses() []string {
	const shown = 4
	var clauses []string
	for i, key := range f.order {
		if i == shown && len(f.order) > shown+1 {
			return append(clauses, fmt.Sprintf("has %d more fates", len(f.order)-shown))
		}
		places := slices.Clone(f.places[key])
		for j, place := range places {
			if copies := f.seen[key][place]; copies > 1 && place != "" {
				places[j] = fmt.Sprintf("%s (%d copies)", place, copies)
			}
		}
		clauses = append(clauses, key.before+joinPlaces(places)+key.after)
	}
	return clauses
}

// summarise says in one sentence where the message is, or why it is gone.
func summarise(trace *Trace) string {
	if trace.Publish == Refused {
		return "The publish is refused: " + trace.Steps[len(trace.Steps)-1].Text + "."
	}
	f := &fates{places: map[fate][]string{}, seen: map[fate]map[string]int{}}
	for _, step := range trace.Steps {
		switch step.Kind {
		case StepReturned:
			f.add(step.Possible, "returned to the publisher", "", " because it reached no queue")
		case StepNacked:
			f.add(step.Possible, "nacked by ", step.Where, " for lack of room")
		}
	}
	for _, loop := range trace.Loops {
		f.add(loop.Possible, "in an endless loop, ", describeRound(loop.Queues), ", "+describePeriod(loop.PeriodMillis))
	}
	for _, lost := range trace.Lost {
		f.add(lost.Possible, "lost"+describeElapsed(lost.AfterMillis), "", " because "+trace.describeLoss(lost))
	}
	for _, resting := range trace.Resting {
		f.add(resting.Possible, "in ", trace.placeName(resting.Vhost, resting.Queue), describeElapsed(resting.AfterMillis)+describeLastDeath(resting.LastDeath))
	}
	for _, acked := range trace.Acked {
		f.add(acked.Possible, "acknowledged in ", trace.placeName(acked.Vhost, acked.Where), describeElapsed(acked.AfterMillis))
	}
	for _, held := range trace.Held {
		if trace.Steps[trace.Steps[held.Step-1].Parent-1].Kind == StepPutBack {
			f.add(held.Possible, "held back by ", held.Where, describeElapsed(held.AfterMillis)+" for lack of room")
			continue
		}
		f.add(held.Possible, "held back in ", trace.placeName(held.Vhost, held.Where), describeElapsed(held.AfterMillis)+" as a dead letter that no queue takes")
	}
	for _, left := range trace.Left {
		verb := "leaves for "
		if left.Possible {
			verb = "may leave for "
		}
		f.addClause(verb, left.For, describeElapsed(left.AfterMillis))
	}
	if trace.cutShort() {
		f.add(false, "still on its way", "", "")
	}
	return conclude("The message "+strings.Join(f.clauses(), ", and "), trace)
}

func conclude(sentence string, trace *Trace) string {
	switch {
	case trace.cutShort():
		return sentence + ", as far as the trace goes."
	case len(trace.Uncertain) > 0:
		return sentence + ", as far as can be known offline."
	}
	return sentence + "."
}

func describeElapsed(millis int64) string {
	if millis == 0 {
		return ""
	}
	return " after " + units.FormatDuration(millis)
}

func describeLastDeath(mark *DeathMark) string {
	if mark == nil {
		return ""
	}
	return fmt.Sprintf(", dead-lettered from %s (%s)", mark.Queue, mark.Reason)
}

// placeName adds the vhost to a name, unless the message was published in that one.
func (t *Trace) placeName(vhost, name string) string {
	if len(t.Steps) == 0 || vhost == t.Steps[0].Vhost {
		return name
	}
	return name + " (vhost " + vhost + ")"
}

func (t *Trace) describeLoss(lost Ending) string {
	if lost.Reason == Unroutable {
		lost.Where = exchangeName(lost.Where)
	}
	lost.Where = t.placeName(lost.Vhost, lost.Where)
	switch lost.Reason {
	case Unroutable:
		if lost.Link != "" {
			return fmt.Sprintf("%s sends it to %s, from where it reaches no queue", lost.Link, lost.Where)
		}
		if lost.LastDeath != nil {
			return fmt.Sprintf("%s dead-letters it (%s) to %s, from where it reaches no queue", lost.LastDeath.Queue, lost.LastDeath.Reason, lost.Where)
		}
		return lost.Where + " routes it to no queue"
	case Cycle:
		return "the broker drops a dead letter that cycles back to " + lost.Where
	case QueueExpired:
		return "the unused queue " + lost.Where + " is deleted"
	case MaxLength:
		return lost.Where + " is full and does not dead-letter it"
	case Rejected:
		return "it is rejected in " + lost.Where + ", which has no dead-letter exchange"
	case Expired:
		return "it expires in " + lost.Where + ", which has no dead-letter exchange"
	}
	return "it exceeds the delivery limit of " + lost.Where + ", which has no dead-letter exchange"
}

// joinPlaces is display.Names for places that are phrases, and so must not be quoted.
func joinPlaces(places []string) string {
	const shown = 4
	if len(places) > shown+1 {
		places = append(places[:shown:shown], display.Number(len(places)-shown)+" more")
	}
	last := len(places) - 1
	if last == 0 {
		return places[0]
	}
	return strings.Join(places[:last], ", ") + " and " + places[last]
}
