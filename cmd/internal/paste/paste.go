// Package paste writes advice in a form that can be pasted as it is.
package paste

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// PolicyYAML gives the lines of a `policies` section with the one policy.
func PolicyYAML(policy *topology.Policy) []string {
	return sectionOf(&topology.Vhost{Name: "/", Policies: []*topology.Policy{policy}})
}

// OperatorPolicyYAML is [PolicyYAML] for an operator policy.
func OperatorPolicyYAML(policy *topology.Policy) []string {
	return sectionOf(&topology.Vhost{Name: "/", OperatorPolicies: []*topology.Policy{policy}})
}

// TestYAML gives a `tests` section with the one test.
func TestYAML(test *topology.Test) string {
	return strings.Join(sectionOf(&topology.Vhost{Name: "/", Tests: []*topology.Test{test}}), "\n") + "\n"
}

func sectionOf(vhost *topology.Vhost) []string {
	document, _ := (&topology.Topology{Vhosts: []*topology.Vhost{vhost}}).YAML() // any policy or test can be written
	_, section, _ := strings.Cut(string(document), "\n\n")
	return strings.Split(strings.TrimSpace(section), "\n")
}

// PolicyCommand sets the policy on a broker that no file describes.
func PolicyCommand(vhost string, policy *topology.Policy) string {
	definition, _ := json.Marshal(policy.Definition) // it came as JSON
	priority := strconv.FormatFloat(policy.Priority, 'f', -1, 64)
	return control([]string{"set_policy", "-p", vhost, "--apply-to", policy.ApplyTo, "--priority", priority}, policy.Name, policy.Pattern, string(definition))
}

// ClearCommand removes a policy or an operator policy from a broker.
func ClearCommand(vhost string, kind topology.Kind, name string) string {
	return control([]string{"clear_" + string(kind), "-p", vhost}, name)
}

// control keeps rabbitmqctl from reading a name as an option.
func control(command []string, operands ...string) string {
	if slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, "-") }) {
		command = append(command, "--")
	}
	return display.ShellLine(slices.Concat([]string{"rabbitmqctl"}, command, operands)...)
}
