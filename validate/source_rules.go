package validate

import "github.com/rmqtopo/rmqtopo/topology"

var definitionsIncomplete = Rule{
	Name:     "definitions-incomplete",
	Severity: Warning,
	Summary:  "A definitions file lacks something that the broker needs in order to load it, or has it in the wrong form.",
	Doc: `A blank node that loads definitions at boot makes neither the vhost / nor the user guest, and does not start if the
import fails. So the file must list each vhost and user that it names. In a file for the whole broker every object
also needs its vhost field. An export of one vhost has neither those lists nor that field, and is not reported. Before
4.2, an exchange must also say whether it is durable. The import is also strict about forms: it fails on a number in
quotes, on null for most fields, on a user without tags, and on a permission without all its patterns.`,
	Bad: `{
  "queues": [{"name": "sales", "vhost": "/", "durable": true}]
}
`,
	Good: `{
  "vhosts": [{"name": "/"}],
  "queues": [{"name": "sales", "vhost": "/", "durable": true}]
}
`,
	check: checkFlaws,
}

var manifestConflict = Rule{
	Name:     "manifest-conflict",
	Severity: Error,
	Summary:  "Two Kubernetes manifests declare one object in different ways.",
	Doc: `Kubernetes takes both, as their own names differ. On the broker each policy then overwrites the other, and the
second queue or exchange is refused. The other rules go by the first manifest.`,
	Bad: `apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: mail}
spec: {name: mail, durable: true, rabbitmqClusterReference: {name: main}}
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: stats}
spec: {name: mail, durable: true, type: quorum, rabbitmqClusterReference: {name: main}}
`,
	Good: `apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: mail}
spec: {name: mail, durable: true, rabbitmqClusterReference: {name: main}}
---
apiVersion: rabbitmq.com/v1beta1
kind: Queue
metadata: {name: stats}
spec: {name: stats, durable: true, type: quorum, rabbitmqClusterReference: {name: main}}
`,
	check: checkFlaws,
}

// checkFlaws reports what the readers have found for the running rule.
func checkFlaws(p *pass) {
	for _, flaw := range p.Vhost.Flaws {
		if flaw.Rule == p.rule.Name {
			s := subject{kind: flaw.Kind, name: flaw.Name, Declaration: &topology.Declaration{Pos: flaw.Pos}}
			p.report(s, Finding{Message: flaw.Message, Fix: flaw.Fix, Related: flaw.Related})
		}
	}
}
