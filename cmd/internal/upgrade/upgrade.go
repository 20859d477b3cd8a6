// Package upgrade finds what a newer RabbitMQ refuses in a topology, and what it does differently to it.
// It resolves each vhost under both versions, and compares the two.
package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Options say what to check.
type Options struct {
	To topology.Version
	// Ignore names rules that are not run, which may be those of lint.
	Ignore []string
	// Notice is given what is not a finding.
	Notice func(string)
}

// Result is the outcome for one topology.
type Result struct {
	Findings []validate.Finding
	// Vhosts are those that were checked, under the new version, and From names the versions that they start on.
	Vhosts []*topology.Resolved
	From   []string
}

// source is where a topology comes from, which decides how its findings and fixes are spelt.
type source struct {
	live, exported, oneNode bool
}

// Check compares the topology of some files. It passes over a vhost that is not older than the new version.
func Check(loaded *topology.Topology, options Options) (Result, error) {
	return check(loaded, source{exported: len(loaded.ExportedBy) > 0}, options)
}

func check(loaded *topology.Topology, from source, options Options) (Result, error) {
	var result Result
	exportedBy := exportVersion(loaded)
	before := resolveUnder(loaded, func(v *topology.Vhost) topology.Version { return cmp.Or(v.Version, exportedBy) })
	after := resolveUnder(loaded, func(*topology.Vhost) topology.Version { return options.To })
	for i, old := range before {
		if old.Vhost.Version == (topology.Version{}) {
			return result, unknownStart(loaded, old.Vhost)
		}
		if !isNewer(options.To, old.Version) {
			options.Notice(fmt.Sprintf("vhost %s is on RabbitMQ %s, and %s is not newer, so it is not checked", display.Name(old.Vhost.Name), old.Version, options.To))
			continue
		}
		p := &pass{Options: options, source: from, before: old, after: after[i], explained: map[object]bool{}}
		if !slices.Contains(result.From, old.Version.String()) {
			result.From = append(result.From, old.Version.String())
			p.checkPath()
		}
		p.noticeUnknowns()
		result.Findings = append(result.Findings, p.run()...)
		result.Vhosts = append(result.Vhosts, p.after)
	}
	return result, nil
}

// noticeUnknowns says where the input does not show what the broker has.
func (p *pass) noticeUnknowns() {
	vhost := p.before.Vhost
	for _, policy := range slices.Concat(vhost.Policies, vhost.OperatorPolicies) {
		if policy.External && len(policy.Definition) == 0 {
			p.Notice(fmt.Sprintf("the file has only the name of policy %s, so that is not checked; --from-broker reads it", display.Name(policy.Name)))
		}
	}
	untyped := slices.DeleteFunc(slices.Clone(vhost.Queues), func(q *topology.Queue) bool { return q.Type == topology.Classic || q.At("type") != q.Pos })
	if p.exported && len(untyped) > 0 {
		p.Notice(fmt.Sprintf("the export gives no type for %s, so the vhost's default is taken, as in an import. A queue that is older than that default is classic; --from-broker tells",
			display.Objects(topology.KindQueue, group.Names(untyped, func(q *topology.Queue) string { return q.Name }))))
	}
}

// resolveUnder leaves the topology as it is.
func resolveUnder(loaded *topology.Topology, versionOf func(*topology.Vhost) topology.Version) []*topology.Resolved {
	moved := func(vhosts []*topology.Vhost) (copies []*topology.Vhost) {
		for _, vhost := range vhosts {
			copied := *vhost
			copied.Version = versionOf(vhost)
			copies = append(copies, &copied)
		}
		return copies
	}
	return (&topology.Topology{Vhosts: moved(loaded.Vhosts), Others: moved(loaded.Others)}).Resolve()
}
