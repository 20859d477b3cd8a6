package plan

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/cmd/internal/paste"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Drift writes, for each policy that the file lacks, what it does to declared objects, and the three ways to end that.
func (t Text) Drift(plan *apply.Plan) {
	for _, drifts := range driftByPolicy(plan) {
		first := drifts[0]
		t.printf("%s\n", t.Palette.Bold("Drift: "+nameInPlan(plan, first.PolicyKind, first.Policy, first.Vhost)+" is not in the file"))
		t.settingGroups(driftChanges(drifts))
		t.driftAdvice(plan, first)
		t.printf("\n")
	}
}

func driftByPolicy(plan *apply.Plan) [][]apply.Drift {
	return group.By(plan.Drift, func(d apply.Drift) [3]string { return [3]string{d.Vhost, string(d.PolicyKind), d.Policy} })
}

// driftChanges takes those of one policy, and gathers the objects that it changes alike.
func driftChanges(drifts []apply.Drift) (changes []settingChange) {
	fieldsOf := func(ofObject []apply.Drift) (fields []FieldLine) {
		for _, d := range ofObject {
			fields = append(fields, fieldLine(d.Setting, formatDrifted(d.Setting, d.Declared), formatDrifted(d.Setting, d.Effective)))
		}
		return fields
	}
	objects := group.By(drifts, func(d apply.Drift) [2]string { return [2]string{string(d.Kind), d.Name} })
	for _, alike := range group.By(objects, func(o []apply.Drift) string { return fmt.Sprintf("%s %t %q", o[0].Kind, o[0].Uncertain, fieldsOf(o)) }) {
		first := alike[0][0]
		subject := display.Objects(first.Kind, group.Names(alike, func(o []apply.Drift) string { return o[0].Name }))
		if first.Uncertain {
			subject += ", if the broker picks this policy of those that may apply"
		}
		changes = append(changes, settingChange{subject, len(alike), fieldsOf(alike[0])})
	}
	return changes
}

func formatDrifted(name string, value any) string {
	if value == nil {
		return ""
	}
	return formatValue(name, value)
}

func (t Text) driftAdvice(plan *apply.Plan, d apply.Drift) {
	write, policies := paste.PolicyYAML, func(v *topology.Vhost) []*topology.Policy { return v.Policies }
	remove := "name it in prune.only and apply with --prune, which checks what that costs, or run"
	if d.PolicyKind == topology.KindOperatorPolicy {
		write, policies = paste.OperatorPolicyYAML, func(v *topology.Vhost) []*topology.Policy { return v.OperatorPolicies }
		remove = "run"
	}
	t.printf("    To remove it, %s: %s\n", remove, display.Text(paste.ClearCommand(d.Vhost, d.PolicyKind, d.Policy)))
	t.printf("    To adopt it, add it to the file. To accept it as someone else's, add it with `external: true`.\n")
	// A saved plan no longer has the vhosts.
	for _, vhost := range plan.Vhosts {
		for _, policy := range policies(vhost.After) {
			if vhost.After.Name == d.Vhost && policy.Name == d.Policy {
				t.pasted(write(policy))
			}
		}
	}
}

func (t Text) pasted(lines []string) {
	for _, line := range lines {
		t.printf("        %s\n", display.Text(line))
	}
}

// Drifted reads "2 declared objects changed by 1 policy that the file lacks", or is "" if there is no drift.
func Drifted(plan *apply.Plan) string {
	objects := group.By(plan.Drift, func(d apply.Drift) [3]string { return [3]string{d.Vhost, string(d.Kind), d.Name} })
	if len(objects) == 0 {
		return ""
	}
	return fmt.Sprintf("%s changed by %s that the file lacks", display.Count(len(objects), "declared object"), display.Count(len(driftByPolicy(plan)), "policy"))
}
