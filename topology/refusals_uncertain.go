package topology

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// refuseMaybe is refuse for what only some brokers of the version refuse. The message says which.
func (c *refusalCheck) refuseMaybe(pos Position, message, fix string) {
	c.refuse(pos, message, fix)
	c.refusals[len(c.refusals)-1].Uncertain = true
}

// since runs a check that patch releases brought. What it finds is uncertain where the target has no patch number.
func (c *refusalCheck) since(feature facts.PatchFeature, check func()) {
	if !feature.In(c.version) {
		return
	}
	first := len(c.refusals)
	check()
	for i := first; i < len(c.refusals); i++ {
		refusal := &c.refusals[i]
		refusal.Message = fmt.Sprintf("from %s %s", feature, refusal.Message)
		if feature.DependsOnPatch(c.version) {
			refusal.Uncertain = true
			refusal.Fix += fmt.Sprintf("; or, if you run an earlier %s, give its patch number (`rabbitmq` in the file, or --rabbitmq)", c.version)
		}
	}
}

// refuseUnknownKey leaves room for a key that came after the versions whose rules are known.
func (c *refusalCheck) refuseUnknownKey(pos Position, key, message, fix string) {
	if !facts.IsNewerThanKnown(c.version) {
		c.refuse(pos, message, fix)
		return
	}
	c.refuseMaybe(pos, fmt.Sprintf("%s is unknown to RabbitMQ %s, so it is refused unless %s has added it", key, facts.SupportedRange(), c.version),
		"check it against that version's documentation; if it is not there, "+fix)
}
