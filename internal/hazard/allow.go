// Package hazard spells the command-line flags that lift hazards.
package hazard

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The flags. Only DataLoss takes a name.
const (
	Migrate         = "--migrate"
	CancelConsumers = "--cancel-consumers"
	DataLoss        = "--allow-data-loss"
)

// Spell returns a flag with the name, if it takes one, quoted for a shell.
func Spell(flag, name string) string {
	if flag == DataLoss {
		return flag + " " + display.Text(shellescape.Quote(name))
	}
	return flag
}

// SpellAll returns the flags of the hazards that have one, each once.
func SpellAll[H any](hazards []H, flagOf func(H) (flag, name string)) string {
	var flags []string
	seen := map[string]bool{"": true}
	for _, hazard := range hazards {
		if flag := Spell(flagOf(hazard)); !seen[flag] {
			seen[flag], flags = true, append(flags, flag)
		}
	}
	return strings.Join(flags, " ")
}
