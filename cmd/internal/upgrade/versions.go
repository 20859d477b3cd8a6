package upgrade

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// numbersOf takes a version without a patch number as the newest of its series.
func numbersOf(version topology.Version) []int {
	patch, known := version.Patch()
	if !known {
		patch = math.MaxInt
	}
	return []int{version.Major, version.Minor, patch}
}

func compareVersions(a, b topology.Version) int { return slices.Compare(numbersOf(a), numbersOf(b)) }

func isNewer(version, than topology.Version) bool { return compareVersions(version, than) > 0 }

// exportVersion is the oldest that wrote any of the exports. It is zero if there is none, or if they are of several series.
func exportVersion(loaded *topology.Topology) topology.Version {
	series := group.By(loaded.ExportedBy, func(v topology.Version) [2]int { return [2]int{v.Major, v.Minor} })
	if len(series) != 1 {
		return topology.Version{}
	}
	return slices.MinFunc(series[0], compareVersions)
}

func unknownStart(loaded *topology.Topology, vhost *topology.Vhost) error {
	why := "the input does not say"
	if len(loaded.ExportedBy) > 0 {
		why = "the exports were written by " + display.Names(group.Names(loaded.ExportedBy, topology.Version.String))
	}
	return fmt.Errorf("the version that vhost %s runs on today is unknown, as %s: pass --rabbitmq, or set `rabbitmq` in the file", display.Name(vhost.Name), why)
}

// nextVersion is the one that the broker runs after its next restart.
func nextVersion(from, to topology.Version) topology.Version {
	if stops := facts.UpgradeStops(from, to); len(stops) > 0 {
		return topology.Version{Major: stops[0].Major, Minor: stops[0].Minor}
	}
	return to
}

func (p *pass) checkPath() {
	from := p.before.Version
	if !from.Supported() {
		p.Notice(fmt.Sprintf("rmqtopo knows the rules of RabbitMQ %s, so what changed between %s and %s is not checked", facts.SupportedRange(), from, facts.SupportedSeries()[0]))
	}
	stops := group.Names(facts.UpgradeStops(from, p.To), facts.Series.String)
	if len(stops) == 0 || p.silenced(pathRule) {
		return
	}
	p.report(pathRule, validate.Finding{
		Pos:     topology.Position{File: p.before.Vhost.Pos.File},
		Message: fmt.Sprintf("RabbitMQ has no direct upgrade path from %s to %s", from, p.To),
		Fix: fmt.Sprintf("upgrade to %s first, and enable all stable feature flags before each step; or move to a new cluster",
			strings.Join(stops, " and then to ")),
	})
}
