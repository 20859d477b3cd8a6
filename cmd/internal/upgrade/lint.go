package upgrade

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// The lint rules that need care of their own.
const (
	lintRefused   = "setting-invalid"
	lintIgnored   = "setting-ignored"
	lintCycle     = "dead-letter-cycle"
	lintUndecided = "undecided"
	lintSchema    = "schema"
)

// lintOfSettings are the rules whose findings change only along with a setting in effect, or with nothing
// that matters. The rules here report each such change themselves.
var lintOfSettings = []string{"dead-letter-missing", "policy-shadowed", "policy-skipped", "policy-unused"}

// newFinding is a lint finding, with those of its objects that the old version does not have it for.
type newFinding struct {
	validate.Finding
	objects []object
}

// objectFault is what makes findings under two versions the same, although their words and their groups may differ.
type objectFault struct {
	object
	rule, reason string
}

var versionNumber = regexp.MustCompile(`\d+\.\d+(\.\d+)?`)

func faultsOf(f validate.Finding) (faults []objectFault) {
	reason := ""
	if f.Rule == lintRefused || f.Rule == lintIgnored { // One object can have these for several settings.
		reason = versionNumber.ReplaceAllString(f.Message, "")
	}
	for _, name := range append([]string{f.Name}, f.Also...) {
		faults = append(faults, objectFault{object{f.Kind, name}, f.Rule, reason})
	}
	return faults
}

func (p *pass) lintOf(vhost *topology.Resolved) []validate.Finding {
	return validate.Check(vhost, validate.Options{Ignore: slices.Concat(lintOfSettings, p.Ignore)})
}

// faultsIn has the highest severity of each.
func (p *pass) faultsIn(vhost *topology.Resolved) map[objectFault]validate.Severity {
	faults := map[objectFault]validate.Severity{}
	for _, f := range p.lintOf(vhost) {
		for _, fault := range faultsOf(f) {
			if f.Severity.AtLeast(faults[fault]) {
				faults[fault] = f.Severity
			}
		}
	}
	return faults
}

func (p *pass) newLint() (found []newFinding) {
	had := p.faultsIn(p.before)
	undecided := false
	for _, f := range p.lintOf(p.after) {
		if f.Rule == lintUndecided {
			undecided = true
			continue
		}
		finding := newFinding{Finding: f}
		for _, fault := range faultsOf(f) {
			if f.Rule == lintSchema || !had[fault].AtLeast(f.Severity) {
				finding.objects = append(finding.objects, fault.object)
			}
		}
		if len(finding.objects) > 0 {
			found = append(found, finding)
		}
	}
	if undecided {
		p.Notice(fmt.Sprintf("lint leaves some routes of vhost %s undecided, so a loop there may be missed; `rmqtopo validate` names them", display.Name(p.after.Vhost.Name)))
	}
	return found
}

// dropLintCausedBy drops the new findings that lifting the delivery limit of those queues would mend.
func (p *pass) dropLintCausedBy(limited map[string]bool) {
	if len(limited) == 0 || len(p.lint) == 0 {
		return
	}
	lifted := *p.after.Vhost
	lifted.Queues = slices.Clone(lifted.Queues)
	for i, queue := range lifted.Queues {
		copied := *queue
		copied.UnlimitedDeliveries = copied.UnlimitedDeliveries || limited[queue.Name]
		lifted.Queues[i] = &copied
	}
	mended := &topology.Topology{Vhosts: []*topology.Vhost{&lifted}}
	for _, peer := range p.after.Peers() {
		if peer != p.after {
			mended.Others = append(mended.Others, peer.Vhost)
		}
	}
	left := p.faultsIn(mended.Resolve()[0])
	p.lint = slices.DeleteFunc(p.lint, func(f newFinding) bool {
		return !slices.ContainsFunc(faultsOf(f.Finding), func(fault objectFault) bool {
			return slices.Contains(f.objects, fault.object) && left[fault].AtLeast(f.Severity)
		})
	})
}

// refuses reports whether the finding is that the key is refused on that object.
func (f newFinding) refuses(o object, key string) bool {
	return f.Rule == lintRefused && slices.Contains(f.objects, o) && regexp.MustCompile(`\b`+regexp.QuoteMeta(key)+`\b`).MatchString(f.Message)
}

func (p *pass) reportLint() {
	for _, f := range p.lint {
		switch {
		case f.Rule == lintSchema:
		case f.Rule == lintRefused:
			f.Fix = strings.Replace(f.Fix, "`rabbitmq` in the file, or --rabbitmq", "--to", 1) // Here those name the old version.
			p.tellWhatStays(&f.Finding)
			p.spellOutDenial(&f)
		case !slices.ContainsFunc(f.objects, func(o object) bool { return !p.explained[o] }):
			continue
		default:
			f.Message = fmt.Sprintf("on RabbitMQ %s, %s", p.To, f.Message)
		}
		p.add(f.Finding)
	}
}

// spellOutDenial gives the whole policy without a key that the new version denies.
func (p *pass) spellOutDenial(f *newFinding) {
	isDenied := func(key string) bool { return setting.In(p.To).Get(key).Denied != nil }
	policies := map[topology.Kind][]*topology.Policy{topology.KindPolicy: p.before.Vhost.Policies, topology.KindOperatorPolicy: p.before.Vhost.OperatorPolicies}
	for _, policy := range policies[f.Kind] {
		for _, key := range policy.Definition.Keys() {
			if policy.Name == f.Name && isDenied(key) && f.refuses(object{f.Kind, f.Name}, key) {
				f.Fix = "take the key out, as it only chooses the node of a new queue: " + p.withoutKeys(f.Kind, policy, isDenied)
			}
		}
	}
}

// tellWhatStays adds what an upgrade in place does with something that the new version refuses.
func (p *pass) tellWhatStays(f *validate.Finding) {
	queue, exchange := p.after.Queue(f.Name), p.after.Exchange(f.Name)
	switch {
	case f.Kind == topology.KindQueue && !queue.Durable:
		f.Message += ". A transient queue does not outlive the restart, so this shows as soon as it is declared again"
		f.Fix += "; applications that declare it must change too"
	case f.Kind == topology.KindExchange && exchange.Type == topology.DelayedMessage:
		f.Message += ". This holds for an upgrade in place too, so let the messages that it is delaying out first"
	default:
		f.Message += ". An upgrade in place keeps what exists, so this shows only at the next declaration or definitions import"
	}
	if f.Kind == topology.KindQueue && queue.Durable {
		f.Fix += "; " + replacesQueue
	}
}
