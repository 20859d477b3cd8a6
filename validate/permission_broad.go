package validate

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var permissionBroad = Rule{
	Name:     "permission-broad",
	Severity: Warning,
	Summary:  "A permission's pattern grants more than it seems to.",
	Doc: `A pattern is a regular expression that may match anywhere in a name. So ` + "`orders`" + ` also grants orders.dead and
back-orders. ` + "`^a|b`" + ` anchors only the a. In ` + "`orders*`" + `, the star repeats the s. The finding is a warning if the extra
matches include a declared exchange or queue, or a key that is bound. Otherwise it is info.`,
	Bad: `queues: {orders: {}, orders.dead: {}}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {read: orders}
`,
	Good: `queues: {orders: {}, orders.dead: {}}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {read: ^orders$}
`,
	check: checkBroadPermissions,
}

// grant is something that a pattern can match.
type grant struct {
	name, label string
	// publish is set if a message can show it.
	publish *topology.Message
}

func checkBroadPermissions(p *pass) {
	objects := sync.OnceValue(p.grantableObjects)
	for _, permission := range p.Vhost.Permissions {
		for _, operation := range access.Operations() {
			p.checkBreadth(ofPermission(permission), permission.User, operation, access.PatternOf(permission, operation), objects)
		}
	}
	for _, topic := range p.Vhost.TopicPermissions {
		keys := func() []grant { return p.grantableKeys(topic.Exchange) }
		p.checkBreadth(ofTopicPermission(topic), topic.User, access.Write, topic.Write, keys)
		p.checkBreadth(ofTopicPermission(topic), topic.User, access.Read, topic.Read, keys)
	}
}

func (p *pass) grantableObjects() (grants []grant) {
	for _, exchange := range p.Exchanges {
		if !exchange.Internal {
			grants = append(grants, grant{access.ExchangeName(exchange.Name), exchangeLabel(exchange.Name), &topology.Message{Exchange: exchange.Name}})
		}
	}
	for _, queue := range p.Queues {
		grants = append(grants, grant{name: queue.Name, label: display.Object(topology.KindQueue, queue.Name)})
	}
	return grants
}

func (p *pass) grantableKeys(name string) (grants []grant) {
	if exchange := p.Exchange(name); exchange != nil {
		for _, binding := range exchange.Bindings {
			key := facts.InstanceOf(binding.Key)
			grants = append(grants, grant{key, "key " + display.Name(key), &topology.Message{Exchange: name, Key: key}})
		}
	}
	return grants
}

func (p *pass) checkBreadth(s subject, user string, operation access.Operation, written string, grants func() []grant) {
	seeming, pos := seemingPattern(written), s.At(string(operation))
	if seeming == written || pattern.Check(written) != nil {
		return
	}
	finding := Finding{
		Pos: pos, Severity: Info, Fix: "write " + access.Describe(seeming),
		Message: fmt.Sprintf("the %s pattern %s of %s matches anywhere in a name", operation, access.Describe(written), display.Object(topology.KindUser, user)),
	}
	actual, meant, allowance := access.Compile(written), access.Compile(seeming), pattern.Allowance
	for _, g := range grants() {
		isGranted, _ := actual.Match(g.name, &allowance)
		isMeant, err := meant.Match(g.name, &allowance)
		if !isGranted || isMeant || err != nil {
			continue
		}
		finding.Severity, finding.Message = Warning, finding.Message+", so it also grants "+g.label
		if g.publish != nil && operation == access.Write {
			message := *g.publish
			message.User = user
			finding.Witness = simulate.Arguments(topology.Scenario{Message: message})
		}
		break
	}
	p.report(s, finding)
}

// globStar is a * that follows an ordinary character, which it repeats.
var globStar = regexp.MustCompile(`([\w-]|\\\.)\*$`)

// seemingPattern gives the pattern that matches what this one looks as if it did.
func seemingPattern(written string) string {
	if written == "" || pattern.MatchesAll(written) {
		return written
	}
	var seeming []string
	for _, alternative := range pattern.Alternatives(written) {
		if !strings.Contains(alternative, `\w*`) && !strings.Contains(alternative, `\d*`) {
			alternative = globStar.ReplaceAllString(alternative, "$1.*")
		}
		switch start := strings.TrimLeft(strings.TrimPrefix(alternative, "(?i)"), "(?:"); {
		case alternative == "":
			continue // It matches every name.
		case strings.HasPrefix(start, "^"), strings.HasPrefix(start, ".*"), strings.HasPrefix(start, ".+"), strings.HasPrefix(start, `\A`):
		case strings.HasSuffix(alternative, "$"), strings.HasSuffix(alternative, ".*"), strings.HasSuffix(alternative, `\.`):
			alternative = "^" + alternative
		default:
			alternative = "^" + alternative + "$"
		}
		seeming = append(seeming, alternative)
	}
	return strings.Join(seeming, "|")
}
