package upgrade

import (
	"context"
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/validate"
)

func (c *liveCheck) checkFlags(ctx context.Context) error {
	flags, err := c.FeatureFlags(ctx)
	if err != nil {
		return c.unlessDenied(err, "feature flags")
	}
	c.judgeFlags(flags)
	return nil
}

// judgeFlags looks only at the next step, as a flag for a later one may do harm if it is enabled now.
func (c *liveCheck) judgeFlags(flags []broker.FeatureFlag) {
	next := nextVersion(c.from, c.To)
	var missing, commands []string
	for _, flag := range flags {
		if !flag.Enabled() && facts.RequiresFlag(next, flag.Name) {
			missing = append(missing, flag.Name)
			commands = append(commands, display.ShellLine("rabbitmqctl", "enable_feature_flag", flag.Name))
		}
		if flag.Enabled() && flag.Name == facts.KhepriFlag && gains(c.from, next, facts.KhepriUpgrades) {
			c.report(blockedRule, validate.Finding{
				Message: fmt.Sprintf("feature flag %s is enabled, and RabbitMQ %s cannot read what %s keeps in Khepri", flag.Name, next, c.from),
				Fix:     "a flag cannot be disabled, so move to a new cluster",
			})
		}
	}
	if len(missing) > 0 {
		c.report(blockedRule, validate.Finding{
			Message: fmt.Sprintf("RabbitMQ %s requires %s, which this cluster has not enabled", next, display.Objects("feature flag", missing)),
			Fix:     "before the upgrade, run " + strings.Join(commands, " && "),
		})
	}
}
