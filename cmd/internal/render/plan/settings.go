package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

// settingChange are objects whose effective settings change in the same way.
type settingChange struct {
	subject string
	count   int
	fields  []FieldLine
}

// Settings writes the effective settings that change although no argument does.
func (t Text) Settings(plan *apply.Plan) {
	groups := settingChanges(plan)
	if len(groups) == 0 {
		return
	}
	t.printf("%s\n", t.Palette.Bold("Effective settings"))
	t.settingGroups(groups)
	t.printf("\n")
}

func (t Text) settingGroups(groups []settingChange) {
	rest := 0
	for i, change := range groups {
		if i >= maxListed {
			rest += change.count
			continue
		}
		t.printf("%s %s\n", t.symbol(apply.Update, 3), change.subject)
		for _, line := range change.fields {
			t.printf("      %s %s\n", t.symbol(line.Action, 1), line.Text)
		}
	}
	t.rest(maxListed + rest)
}

// settingChanges puts those that lose a setting first.
func settingChanges(plan *apply.Plan) []settingChange {
	type object struct {
		apply.SettingChange
		fields []FieldLine
	}
	var all []object
	for _, changes := range group.By(plan.Settings, func(c apply.SettingChange) [3]string { return [3]string{c.Vhost, string(c.Kind), c.Name} }) {
		o := object{SettingChange: changes[0]}
		for _, change := range changes {
			o.fields = append(o.fields, fieldLine(change.Setting, formatSetting(change.Setting, change.Before), formatSetting(change.Setting, change.After)))
		}
		all = append(all, o)
	}
	var groups []settingChange
	for _, alike := range group.By(all, func(o object) [3]string { return [3]string{o.Vhost, string(o.Kind), fmt.Sprintf("%q", o.fields)} }) {
		first, names := alike[0], group.Names(alike, func(o object) string { return o.Name })
		groups = append(groups, settingChange{display.Objects(first.Kind, names) + inVhost(plan, first.Vhost), len(alike), first.fields})
	}
	rank := func(change settingChange) int {
		if slices.ContainsFunc(change.fields, func(line FieldLine) bool { return line.Action == apply.Delete }) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(groups, func(a, b settingChange) int { return cmp.Compare(rank(a), rank(b)) })
	return groups
}

func formatSetting(name string, setting *apply.SettingValue) string {
	if setting == nil {
		return ""
	}
	text := formatValue(name, setting.Value) + " from " + string(setting.From)
	if setting.Policy != "" {
		text += " " + display.Name(setting.Policy)
	}
	return text
}
