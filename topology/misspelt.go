package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// speller finds arguments that the broker stores and never reads, where it is plain what
// was meant. Arguments of a plugin's or the user's own pass.
type speller struct {
	queueArguments []string
	// verdicts are by kind and name, since thousands of queues share a few names.
	verdicts map[objectName]Override
}

func newSpeller(rows setting.Rows) *speller {
	return &speller{queueArguments(rows), map[objectName]Override{}}
}

func (s *speller) check(kind Kind, object *Declaration, arguments Table) []Override {
	var overrides []Override
	for name := range arguments {
		verdict, known := s.verdicts[objectName{kind, name}]
		if !known {
			verdict.Why, verdict.Fix = s.whyIgnored(kind, name)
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

// exchangeArguments are those that the broker or a well-known plugin reads.
var exchangeArguments = []string{setting.AlternateExchange, "hash-header", "hash-property", delayedTypeArgument}

func queueArguments(rows setting.Rows) []string {
	names := []string{facts.QueueTypeArgument}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		if row := rows[key]; row.AsArgument|row.UncheckedArgument != 0 {
			names = append(names, row.Argument())
		}
	}
	return names
}

func (s *speller) whyIgnored(kind Kind, name string) (why, fix string) {
	own, others, otherKind := s.queueArguments, exchangeArguments, "an exchange"
	if kind == KindExchange {
		own, others, otherKind = others, own, "a queue"
	}
	switch {
	case slices.Contains(own, name):
		return "", ""
	case slices.Contains(others, name):
		return "it is an argument of " + otherKind, "move it to " + otherKind + ", or remove it"
	case strings.HasPrefix(name, "x-ha-") || setting.Find(name).Mirroring:
		return "mirroring cannot be set by an argument", "remove it, and use a quorum queue"
	case name == "x-ttl" && kind == KindQueue:
		return "the broker knows no such argument", fmt.Sprintf("did you mean %q?", setting.Argument(setting.MessageTTL))
	}
	if question := suggest.DidYouMean(name, own); question != "" {
		return "the broker knows no such argument", question
	}
	return "", ""
}
