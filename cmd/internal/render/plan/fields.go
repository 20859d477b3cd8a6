package plan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// FieldLine is one field of a change, ready to print after its action's [Symbol].
type FieldLine struct {
	Action apply.Action
	Text   string
}

// shownAsTraits are left out of the fields of a queue or an exchange that is created or deleted.
var shownAsTraits = []string{"type", "durable", "auto_delete", "internal"}

// Traits gives " (quorum)" or " (topic, auto-delete)" for a queue or an exchange that is
// created or deleted, and otherwise "".
func Traits(change *apply.Change) string {
	if change.RenamedTo != "" {
		return " (renamed to " + display.Name(change.RenamedTo) + ")"
	}
	object := cmp.Or(change.After, change.Before)
	if object.Type == "" || change.Action == apply.Replace {
		return ""
	}
	is := func(flag *bool) bool { return flag != nil && *flag }
	traits := []string{display.Name(object.Type)}
	if !is(object.Durable) {
		traits = append(traits, "transient")
	}
	if is(object.AutoDelete) {
		traits = append(traits, "auto-delete")
	}
	if is(object.Internal) {
		traits = append(traits, "internal")
	}
	return " (" + strings.Join(traits, ", ") + ")"
}

// FieldLines describes what differs. A binding has none: its name says it all. Nor has a queue that is renamed.
func FieldLines(change *apply.Change) []FieldLine {
	if change.Kind == topology.KindBinding || change.RenamedTo != "" {
		return nil
	}
	var lines []FieldLine
	hasTraits := Traits(change) != ""
	for _, field := range change.Fields() {
		if hasTraits && slices.Contains(shownAsTraits, field.Name) {
			continue
		}
		lines = append(lines, fieldLine(field.Name, formatValue(field.Name, field.Before), formatValue(field.Name, field.After)))
	}
	return lines
}

// fieldLine takes "" for a value that is absent.
func fieldLine(name, before, after string) FieldLine {
	label := display.Name(name) + ": "
	switch {
	case before == "":
		return FieldLine{apply.Create, label + after}
	case after == "":
		return FieldLine{apply.Delete, label + before}
	}
	return FieldLine{apply.Update, label + before + " -> " + after}
}

// formatValue gives the broker's value, followed by its reading in units where that helps.
func formatValue(name string, value any) string {
	if value == nil {
		return ""
	}
	if priority, ok := value.(float64); ok && name == "priority" {
		return strconv.FormatFloat(priority, 'f', -1, 64)
	}
	// A user's password is only ever a mask.
	if mask, ok := value.(string); ok && name == "password" && strings.HasPrefix(mask, "(") {
		return display.Text(mask)
	}
	text := display.Text(topology.FormatValue(value))
	if number, ok := value.(int64); ok && number >= 1000 {
		if reading, hasUnit := setting.Find(setting.KeyOf(name)).Unit.Format(number); hasUnit {
			text += " (" + reading + ")"
		}
	}
	return text
}
