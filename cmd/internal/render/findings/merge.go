package findings

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Finding is one fault, which several uses of a template and several environments may have.
// Its words and its witness are those of the first.
type Finding struct {
	validate.Finding
	Uses         []topology.Use
	Environments []string
}

// New makes a report in which a fault of a template is one finding, however often the template is used.
// The vhosts, if they are given, tell the uses that the other objects of a finding come from.
func New(findings []validate.Finding, vhosts ...*topology.Resolved) Report {
	var report Report
	var same matcher
	uses := sync.OnceValue(func() map[object]*topology.Use { return usesOfObjects(vhosts) })
	for _, found := range findings {
		f, use := Finding{Finding: found}, found.Pos.Use()
		if use == nil {
			report.Findings = append(report.Findings, f)
			continue
		}
		f.Uses = []topology.Use{*use}
		for _, name := range f.Also {
			if other := uses()[object{f.Vhost, f.Kind, name}]; other != nil {
				f.Uses = append(f.Uses, *other)
			}
		}
		if i, isRepeat := same.match(faultOf(f, ""), use.Pos.String(), len(report.Findings)); isRepeat {
			report.Findings[i].addUse(f)
		} else {
			report.Findings = append(report.Findings, f)
		}
	}
	for i, f := range report.Findings {
		report.Findings[i].Uses = eachOnce(f.Uses)
	}
	return report
}

type object struct {
	vhost string
	kind  topology.Kind
	name  string
}

func usesOfObjects(vhosts []*topology.Resolved) map[object]*topology.Use {
	uses := map[object]*topology.Use{}
	for _, resolved := range vhosts {
		v := resolved.Vhost
		for _, x := range v.Exchanges {
			uses[object{v.Name, topology.KindExchange, x.Name}] = x.Pos.Use()
		}
		for _, q := range v.Queues {
			uses[object{v.Name, topology.KindQueue, q.Name}] = q.Pos.Use()
		}
		for _, b := range v.Bindings {
			uses[object{v.Name, topology.KindBinding, b.String()}] = b.Pos.Use()
		}
		for _, p := range v.Policies {
			uses[object{v.Name, topology.KindPolicy, p.Name}] = p.Pos.Use()
		}
		for _, p := range v.Publishers {
			uses[object{v.Name, topology.KindPublisher, p.Name}] = p.Pos.Use()
		}
	}
	return uses
}

func eachOnce(uses []topology.Use) (once []topology.Use) {
	for _, same := range group.By(uses, func(use topology.Use) topology.Use { return use }) {
		once = append(once, same[0])
	}
	return once
}

func (f *Finding) addUse(other Finding) {
	f.Uses = append(f.Uses, other.Uses...)
	if other.Vhost == f.Vhost && other.Name != f.Name {
		f.Also = append(append(f.Also, other.Name), other.Also...)
	}
}

// OfProblems reports on input that cannot be read.
func OfProblems(problems topology.Problems) Report { return New(validate.FromProblems(problems)) }

// In marks each finding as one of that environment, if there is one.
func (r Report) In(environment string) Report {
	r.Findings = slices.Clone(r.Findings)
	for i := 0; environment != "" && i < len(r.Findings); i++ {
		r.Findings[i].Environments = []string{environment}
	}
	return r
}

// Join makes one report of one for each environment, which says once what they share.
func Join(reports []Report) (joined Report) {
	if len(reports) == 1 {
		return reports[0]
	}
	var same matcher
	for source, report := range reports {
		if report.Inputs != nil {
			joined.Inputs = report.Inputs
		}
		for _, f := range report.Findings {
			if i, isRepeat := same.match(faultOf(f, f.subject()), strconv.Itoa(source), len(joined.Findings)); isRepeat {
				joined.Findings[i].Environments = append(joined.Findings[i].Environments, f.Environments...)
			} else {
				joined.Findings = append(joined.Findings, f)
			}
		}
	}
	slices.SortStableFunc(joined.Findings, func(a, b Finding) int { return a.Pos.Compare(b.Pos) })
	return joined
}

// subject tells apart the findings that are at one place in two environments, and are about different things.
// The name of an object would not do, as it may hold a variable. A problem of reading has only its words.
func (f Finding) subject() string {
	subject := fmt.Sprint(f.Related, len(f.Also))
	for _, use := range f.Uses {
		subject += " " + use.Pos.String()
	}
	if f.Kind == "" {
		subject += " " + f.Message
	}
	return subject
}

// fault is what findings have in common whose words differ only by names and values.
type fault struct {
	rule, place, subject string
	severity             validate.Severity
}

func faultOf(f Finding, subject string) fault {
	return fault{f.Rule, f.Pos.String(), subject, f.Severity}
}

// matcher pairs the findings of several sources, which are uses or environments. A source may have
// one fault several times, as for each key of a list, and its second is then paired with the others' second.
type matcher struct {
	kept map[fault][]int
	seen map[faultIn]int
}

type faultIn struct {
	fault
	source string
}

// match returns the index of the finding that this one repeats. If there is none, this one is to be kept at next.
func (m *matcher) match(f fault, source string, next int) (index int, isRepeat bool) {
	if m.kept == nil {
		m.kept, m.seen = map[fault][]int{}, map[faultIn]int{}
	}
	nth := m.seen[faultIn{f, source}]
	m.seen[faultIn{f, source}]++
	if nth < len(m.kept[f]) {
		return m.kept[f][nth], true
	}
	m.kept[f] = append(m.kept[f], next)
	return next, false
}

// Where says which uses and environments have the finding, in a line for each that applies.
func (f Finding) Where() (lines []string) {
	if len(f.Uses) > 0 {
		first := f.Uses[0]
		line := fmt.Sprintf("template %s, as used by %s at %s", display.Name(first.Template), display.Name(first.Name), first.Pos)
		if others := f.Uses[1:]; len(others) > 0 {
			names := group.Names(others, func(use topology.Use) string { return use.Name })
			line += fmt.Sprintf(", and in %s (%s)", display.Count(len(others), "more use"), display.Names(names))
		}
		lines = append(lines, line)
	}
	if len(f.Environments) > 0 {
		line := "environment " + f.Environments[0]
		if others := f.Environments[1:]; len(others) > 0 {
			line += ", and also in " + strings.Join(others, ", ")
		}
		lines = append(lines, line)
	}
	return lines
}
