package topology

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// speller finds arguments that the broker stores and never reads, where it is plain what
// was meant. Arguments of a plugin's or the user's own pass.
type speller struct {
	queueArguments []string
	// verdicts are by kind and name, since thousands of queues share a few names.
	verdicts map[objectName]Override
}

func newSpeller(keys map[string]brokerKey) *speller {
	return &speller{queueArguments(keys), map[objectName]Override{}}
}

func (s *speller) check(kind Kind, object *Declaration, arguments Table) []Override {
	var overrides []Override
	for name := range arguments {
		verdict, judged := s.verdicts[objectName{kind, name}]
		if !judged {
			verdict.Why, verdict.Fix = s.judge(kind, name)
			s.verdicts[objectName{kind, name}] = verdict
		}
		if verdict.Why != "" {
			verdict.Key, verdict.From = name, Origin{Kind: FromArgument, Pos: object.At("arguments", name)}
			overrides = append(overrides, verdict)
		}
	}
	slices.SortFunc(overrides, func(a, b Override) int { return cmp.Compare(a.Key, b.Key) })
	return overrides
}

// Arguments that the broker reads without checking them at declaration.
var (
	uncheckedQueueArguments = []string{"x-queue-type", "x-consumer-timeout", "x-stream-filter-size-bytes"}
	exchangeArguments       = []string{"alternate-exchange", "hash-header", "hash-property", "x-delayed-type"}
)

func queueArguments(keys map[string]brokerKey) []string {
	names := slices.Clone(uncheckedQueueArguments)
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if keys[name].argument != 0 {
			names = append(names, "x-"+name)
		}
	}
	return names
}

func (s *speller) judge(kind Kind, name string) (why, fix string) {
	own, others, otherKind := s.queueArguments, exchangeArguments, "an exchange"
	if kind == KindExchange {
		own, others, otherKind = others, own, "a queue"
	}
	switch {
	case slices.Contains(own, name):
		return "", ""
	case slices.Contains(others, name):
		return "it is an argument of " + otherKind, "move it to " + otherKind + ", or remove it"
	case strings.HasPrefix(name, "x-ha-") || slices.Contains(mirroringKeys, name):
		return "mirroring cannot be set by an argument", "remove it, and use a quorum queue"
	case name == "x-ttl" && kind == KindQueue:
		return "the broker knows no such argument", `did you mean "x-message-ttl"?`
	}
	if question := suggest.DidYouMean(name, own); question != "" {
		return "the broker knows no such argument", question
	}
	return "", ""
}
