package topology

import (
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// The settings that have a field of their own, from the table.
var (
	namedExchangeSettings   = setting.Named(setting.Exchanges, "")
	namedQueueSettings      = setting.Named(setting.Queues, "")
	namedDeadLetterSettings = setting.Named(setting.Queues, setting.DeadLetterGroup)
)

func fieldsOf(settings []setting.Setting) []string {
	names := make([]string, len(settings))
	for i, s := range settings {
		names[i] = s.Field
	}
	return names
}

// readNamed sets the argument behind a field, if the field is one of those settings.
func (a *argumentSet) readNamed(settings []setting.Setting, e entry) {
	i := slices.IndexFunc(settings, func(s setting.Setting) bool { return s.Field == e.name })
	if i < 0 {
		return
	}
	row := &settings[i]
	if a.r.omits(row, e) {
		delete(*a.table, row.Argument())
		return
	}
	a.set(row.Argument(), a.r.settingValue(row, e), e.value)
}

// omits reports whether the field is `false`, which leaves the argument out and so undoes a default.
func (r *reader) omits(row *setting.Setting, e entry) bool {
	if row.Unit == setting.Flag {
		return !r.boolean(e)
	}
	return r.optsOut(e)
}

// settingValue reads a field as a value of a table.
func (r *reader) settingValue(row *setting.Setting, e entry) any {
	if row.Choices != nil {
		return r.choice(e, row.Choices...)
	}
	switch row.Unit {
	case setting.Flag:
		return true
	case setting.Count:
		return r.integer(e)
	case setting.Milliseconds:
		return r.duration(e)
	case setting.Bytes:
		return r.size(e)
	case setting.Deliveries:
		return r.parsed(e, units.ParseInteger, "write a number, or unlimited")
	case setting.RoutingKey:
		return r.routingKey(e)
	default:
		return r.name(e)
	}
}
