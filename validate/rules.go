package validate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/upgraderule"
)

// Rule is one check, with its documentation.
type Rule struct {
	Name string
	// Severity is the default. Doc says where a finding gets another.
	Severity Severity
	// Summary is one line on what the rule finds.
	Summary string
	// Doc says what the broker does and how to mend it, in Markdown that also reads as plain text.
	Doc string
	// Bad is a topology that the rule reports, and Good is the same one mended.
	Bad, Good string

	check func(*pass)
}

// Rules returns every rule.
func Rules() []Rule {
	return slices.Concat([]Rule{undeclaredReference}, routingRules(), localRules())
}

// routingRules are those that read the survey.
func routingRules() []Rule {
	return []Rule{
		deadLetterUnroutable, deadLetterCycle, deadLetterHotLoop, deadLetterDuplicates, retryUnbounded, deadLetterMissing,
		deadLetterRefused, deadLetterMixed, deadLetterQueueIdle, delayLadderGap,
		keyUnroutable, bindingUnreachable, alternateIneffective, alternateMissing,
		expiresDropsMessages, notDurable,
		shovelUnroutable, shovelLoop, shovelOverflow, linkAckUnsafe,
		analysisUndecided,
	}
}

// localRules are those that need no survey.
func localRules() []Rule {
	return []Rule{
		bindingTypeMismatch, bindingDuplicate, hashBindingRepeated, alternateOnDelayed,
		policyTie, policyShadowed, policySkipped, policyUnused,
		settingInvalid, settingIgnored, priorityOverflow, durationUnit, streamRetentionCoarse,
		linkEndMissing, upstreamUndeclared, federationDisplaced,
		userUndeclared, publishDenied, permissionBroad, topicPermissionIdle, passwordInFile,
		definitionsIncomplete, manifestConflict,
	}
}

// FindRule returns the rule of that name. The error suggests the nearest one.
func FindRule(name string) (Rule, error) {
	for _, rule := range Rules() {
		if rule.Name == name {
			return rule, nil
		}
	}
	return Rule{}, fmt.Errorf("there is no rule %q: %s", name, unknownRuleFix(name))
}

func unknownRuleFix(name string) string {
	names := upgraderule.Names()
	for _, rule := range Rules() {
		names = append(names, rule.Name)
	}
	if question := suggest.DidYouMean(name, names); question != "" {
		return question
	}
	if longer := slices.DeleteFunc(names, func(rule string) bool { return !strings.Contains(rule, name) }); len(longer) == 1 {
		return fmt.Sprintf("did you mean %q?", longer[0])
	}
	return "`rmqtopo explain` lists the rules"
}
