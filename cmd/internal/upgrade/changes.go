package upgrade

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// change is a setting whose value in effect differs.
type change struct {
	key           string
	before, after effective.Value
}

func changesOfQueue(before, after *topology.QueueSettings) []change {
	return changesBetween(effective.WithPolicyKeysOfQueue(before), effective.WithPolicyKeysOfQueue(after))
}

// changesBetween leaves out mirroring, which has a rule of its own.
func changesBetween(before, after effective.Values) (changes []change) {
	keys := maps.Clone(before)
	maps.Copy(keys, after)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		was, is := before[key], after[key]
		if !setting.Find(key).Mirroring && (was.Set != is.Set || was.Set && !topology.EqualValues(was.Value, is.Value)) {
			changes = append(changes, change{key, was, is})
		}
	}
	return changes
}

func (c change) String() string {
	return fmt.Sprintf("%s goes from %s to %s", display.Name(c.key), c.spell(c.before), c.spell(c.after))
}

func (c change) spell(value effective.Value) string {
	if !value.Set {
		return "none"
	}
	text := topology.FormatValue(value.Value)
	if number, isNumber := value.Value.(int64); isNumber {
		if withUnit, hasUnit := setting.Find(c.key).Unit.Format(number); hasUnit {
			text = withUnit
		}
	}
	return fmt.Sprintf("%s (%s)", text, value.From)
}
