package flow

import (
	"cmp"
	"strings"

	"github.com/rmqtopo/rmqtopo/topology"
)

// A delay ladder has an exchange for each digit of a delay. Each reads one word of the key, and by it
// sends a message to a queue where it waits, or straight on to the next level.

// Level is one such exchange, perhaps with a part missing.
type Level struct {
	*Exchange
	// Position is that of the word which it reads.
	Position int
	// WaitWord leads to Stop, and PassWord to Next. Where a binding is missing, its word is that of a neighbour.
	WaitWord, PassWord string
	Stop               *Queue
	Next               *Exchange
}

// IsSound reports whether both ways lead on to the same exchange.
func (l *Level) IsSound() bool {
	return l.Stop != nil && l.Next != nil && l.Stop.DeadLetter == l.Next
}

// onward is nil if neither way leads on.
func (l *Level) onward() *Exchange {
	if l.Next == nil {
		return l.Stop.DeadLetter
	}
	return l.Next
}

// levelOf is nil unless the exchange has the bindings of a level, or one of the two.
func levelOf(x *Exchange) *Level {
	if x.Type != topology.Topic || len(x.Links) == 0 || len(x.Links) > 2 {
		return nil
	}
	level := &Level{Exchange: x}
	for i, link := range x.Links {
		word, position, is := link.Terms[0].Key.OnlyWord()
		switch q := link.Queue; {
		case !is || i > 0 && (position != level.Position || word == cmp.Or(level.WaitWord, level.PassWord)):
			return nil
		case q == nil && level.Next == nil:
			level.PassWord, level.Next = word, link.Exchange
		case q != nil && level.Stop == nil && q.MessageTTL.Set && !q.DeadLetterRoutingKey.Set:
			level.WaitWord, level.Stop = word, q
		default:
			return nil
		}
		level.Position = position
	}
	return level
}

// findLevels takes an exchange with a part missing for a level only if it lies beside a sound one, and reads the same words.
func (n *Network) findLevels() {
	candidates := map[*Exchange]*Level{}
	for _, x := range n.Exchanges {
		if level := levelOf(x); level != nil {
			candidates[x] = level
		}
	}
	n.Levels = map[*Exchange]*Level{}
	join := func(sound, other *Level) {
		fits := cmp.Or(other.WaitWord, sound.WaitWord) == sound.WaitWord && cmp.Or(other.PassWord, sound.PassWord) == sound.PassWord
		if sound.IsSound() && fits {
			other.WaitWord, other.PassWord = sound.WaitWord, sound.PassWord
			n.Levels[sound.Exchange], n.Levels[other.Exchange] = sound, other
		}
	}
	for _, x := range n.Exchanges {
		if upper := candidates[x]; upper != nil {
			if lower := candidates[upper.onward()]; lower != nil && lower.Position == upper.Position+1 {
				join(upper, lower)
				join(lower, upper)
			}
		}
	}
	for _, level := range n.Levels {
		if level.Stop != nil && level.Stop.Role.Reason == SettingsAlone {
			level.Stop.Role.Reason = OptionalStop
		}
	}
}

// Key is one that has the word at this level, and passes by those above.
func (l *Level) Key(word string) string { return strings.Repeat(l.PassWord+".", l.Position) + word }

// Pattern is the key of the level's binding for the word.
func (l *Level) Pattern(word string) string { return strings.Repeat("*.", l.Position) + word + ".#" }
