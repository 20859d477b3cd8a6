package simulate

import (
	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/internal/flow"
	"github.com/rmqtopo/rmqtopo/internal/keyset"
)

// checkLadders looks for a level that lacks a part. The keys in a ladder are taken to be
// chosen so that they are routed, and so nothing else would show it.
func (v *surveyor) checkLadders() {
	for _, x := range v.Exchanges {
		level := v.Levels[x]
		if level == nil || x.Foreign() {
			continue
		}
		flaw := fault.Fault{Exchange: x.ExchangeSettings}
		switch stop := level.Stop; {
		case stop == nil:
			flaw.Kind, flaw.Culprit = fault.LevelLacksQueue, level.Next.Name
			v.checkLevelWord(flaw, level, level.WaitWord)
		case level.Next == nil:
			flaw.Kind, flaw.Culprit = fault.LevelLacksBypass, stop.DeadLetterExchange.Value
			v.checkLevelWord(flaw, level, level.PassWord)
		case !stop.DeadLetterExchange.Set && !stop.External && stop.Role.Reason != flow.StatedConsumed:
			flaw.Kind, flaw.Queue, flaw.Culprit = fault.LevelDiscards, stop.QueueSettings, level.Next.Name
			v.addDiscard(flaw, stop, flow.Expired)
		}
	}
}

func (v *surveyor) checkLevelWord(flaw fault.Fault, level *flow.Level, word string) {
	flaw.Pattern = level.Pattern(word)
	f := &flow.Flow{Entry: level.Exchange, Set: keyset.Of(keyset.Literal(level.Key(word)))}
	v.Ask(level.Place(), func() {
		if m, found := v.unrouted(f); found {
			v.addUnrouted(flaw, f, m)
		}
	})
}

// repeatsLadderMiss is true from the second time that a publisher's wildcard stands for a word that some level does not know.
func (v *surveyor) repeatsLadderMiss(lost *unroutedDeadLetter) bool {
	publisher := lost.flow.Publisher
	if end, _ := v.deadEnd(lost.flow.Entry, lost.message); publisher == nil || v.Levels[end] == nil {
		return false
	}
	repeats := v.missesLadder[publisher]
	v.missesLadder[publisher] = true
	return repeats
}
