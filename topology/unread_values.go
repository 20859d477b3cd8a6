package topology

import (
	"cmp"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

// Overrides lists the arguments that the shovel gives to a queue that it declares, and that have no effect on that version.
func (s *Shovel) Overrides(version Version) (overrides []Override) {
	version = cmp.Or(version, DefaultVersion())
	for _, side := range []setting.ShovelSide{setting.Source, setting.Destination} {
		key := side.Key(setting.EndQueueArgs)
		arguments, _ := s.Options[key].(Table)
		overrides = append(overrides, unreadArguments(arguments, setting.In(version), func(string) Position { return s.At("options", key) })...)
	}
	return overrides
}

// unreadArguments finds those that a declaration lets through and the queue then makes nothing of.
func unreadArguments(arguments Table, rows setting.Rows, placeOf func(name string) Position) (overrides []Override) {
	for name, value := range arguments {
		row := argumentRow(rows, name)
		if why, fix := whyUnread(row, value); why != "" {
			overrides = append(overrides, Override{Key: row.Key, From: Origin{Kind: FromArgument, Pos: placeOf(name)}, Why: why, Fix: fix})
		}
	}
	slices.SortFunc(overrides, func(a, b Override) int { return cmp.Compare(a.Key, b.Key) })
	return overrides
}

func whyUnread(row *setting.Setting, value any) (why, fix string) {
	if row.Retired {
		return "this version of RabbitMQ accepts the argument and no longer reads it", "remove it when the queue is next replaced"
	}
	if row.Readable == nil {
		return "", ""
	}
	wanted, fix := row.Readable(value)
	if wanted == "" {
		return "", ""
	}
	return "the broker stores " + FormatValue(value) + " and ignores it, as it must be " + wanted, fix
}
