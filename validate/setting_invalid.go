package validate

import (
	"github.com/rmqtopo/rmqtopo/internal/text/group"
	"github.com/rmqtopo/rmqtopo/topology"
)

var settingInvalid = Rule{
	Name:     "setting-invalid",
	Severity: Error,
	Summary:  "The target version refuses a setting, a value or a name.",
	Doc: `Each queue type takes its own arguments, values have ranges, and 4.x has no ha-* policy keys. One refused key fails
its whole object, and a definitions import stops there, half done. The target is the file's ` + "`rabbitmq`" + ` version; plan
and apply ask the broker. The finding is only a warning if the refusal depends on a patch number that you did not
give, or on whether the broker permits transient queues. An unknown key is also a warning on a version newer than
rmqtopo knows.`,
	Bad: `queues:
  jobs: {type: classic, delivery_limit: 5}
`,
	Good: `queues:
  jobs: {type: quorum, delivery_limit: 5}
`,
	check: checkRefusals,
}

func checkRefusals(p *pass) {
	var certain, uncertain group.Groups[cause, subject]
	for _, r := range p.Refusals() {
		switch s := (subject{kind: r.Kind, name: r.Name, Declaration: r.Object}); {
		case p.foreign(r.Object) || p.silenced(s):
		case r.Uncertain:
			uncertain.Add(cause{r.Pos, r.Message, r.Fix}, s)
		default:
			certain.Add(cause{r.Pos, r.Message, r.Fix}, s)
		}
	}
	p.refused = map[topology.Position]bool{}
	for _, c := range certain.Keys {
		p.refused[c.pos] = c.pos.Line > 0
	}
	p.reportCauses(certain)
	p.reportCausesAs(Warning, uncertain)
}
