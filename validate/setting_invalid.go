package validate

import (
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var settingInvalid = Rule{
	Name:     "setting-invalid",
	Severity: Error,
	Summary:  "The target version refuses a setting, a value or a name.",
	Doc: `Each queue type takes its own arguments, values have ranges, and 4.x has no ha-* policy keys.
One refused key fails its whole object, and a definitions import stops there, half done. The
target is the file's ` + "`rabbitmq`" + ` version; plan and apply ask the broker.`,
	Bad: `queues:
  jobs: {type: classic, delivery_limit: 5}
`,
	Good: `queues:
  jobs: {type: quorum, delivery_limit: 5}
`,
	check: checkRefusals,
}

func checkRefusals(p *pass) {
	var causes group.Groups[cause, subject]
	for _, r := range p.Refusals() {
		if s := (subject{kind: r.Kind, name: r.Name, Declaration: r.Object}); !p.foreign(r.Object) && !p.silenced(s) {
			causes.Add(cause{r.Pos, r.Message, r.Fix}, s)
		}
	}
	p.refused = map[topology.Position]bool{}
	for _, c := range causes.Keys {
		p.refused[c.pos] = c.pos.Line > 0
	}
	p.reportCauses(causes)
}
