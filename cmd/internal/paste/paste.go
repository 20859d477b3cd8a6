// Package paste writes advice in a form that can be pasted as it is.
package paste

import (
	"encoding/json"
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

func sectionOf(vhost *topology.Vhost) []string {
	document, _ := (&topology.Topology{Vhosts: []*topology.Vhost{vhost}}).YAML() // any policy can be written
	_, section, _ := strings.Cut(string(document), "\n\n")
	return strings.Split(strings.TrimSpace(section), "\n")
}

// PolicyCommand sets the policy on a broker that no file describes.
func PolicyCommand(vhost string, policy *topology.Policy) string {
	definition, _ := json.Marshal(policy.Definition) // it came as JSON
	priority := strconv.FormatFloat(policy.Priority, 'f', -1, 64)
	return display.ShellLine("rabbitmqctl", "set_policy", "-p", vhost, "--apply-to", policy.ApplyTo, "--priority", priority, policy.Name, policy.Pattern, string(definition))
}
