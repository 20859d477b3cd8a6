package validate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/effective"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/simulate"
	"github.com/rmqtopo/rmqtopo/topology"
)

var userUndeclared = Rule{
	Name:     "user-undeclared",
	Severity: Error,
	Summary:  "A permission or a publisher names a user that is not declared.",
	Doc: `The broker refuses permissions for a user that it does not have. Declare the user, with ` + "`external: true`" + ` if
someone else creates it. It is a warning where the input declares no user at all, and guest is then taken to exist.`,
	Bad: `users:
  billing: {password_env: BILLING_PASSWORD}
permissions:
  biling: {read: ^billing$}
`,
	Good: `users:
  billing: {password_env: BILLING_PASSWORD}
permissions:
  billing: {read: ^billing$}
`,
	check: checkUserNames,
}

var publishDenied = Rule{
	Name:     "publish-denied",
	Severity: Error,
	Summary:  "A declared publisher sends what its user's permissions refuse.",
	Doc: `A publish needs write permission on its exchange, but not on the exchanges that it reaches from there. The default
exchange goes by the name amq.default, so write permission on a queue's name does not let anyone publish to that
queue. A topic permission must also match the key. The finding is a warning if the refused key is one that a
publisher's wildcard stands for.`,
	Bad: `queues:
  jobs: {}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {write: ^jobs$}
publishers:
  scheduler: {exchange: "", key: jobs, user: app}
`,
	Good: `queues:
  jobs: {}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {write: '^amq\.default$'}
publishers:
  scheduler: {exchange: "", key: jobs, user: app}
`,
	check: checkPublisherPermissions,
}

var topicPermissionIdle = Rule{
	Name:     "topic-permission-idle",
	Severity: Warning,
	Summary:  "A topic permission restricts nothing, as it names no topic exchange.",
	Doc: `A user may use every key on an exchange for which it has no topic permission, so a misspelt name lifts the
restriction in silence. The broker looks at topic permissions on topic exchanges only. It is info if the exchange is not
declared and no topic exchange has a name like it, since an application may declare it.`,
	Bad: `exchanges:
  events: {type: topic}
queues:
  all: {bindings: [{exchange: events, key: '#'}]}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {write: ^events$, topics: {event: {write: '^invoice\.'}}}
`,
	Good: `exchanges:
  events: {type: topic}
queues:
  all: {bindings: [{exchange: events, key: '#'}]}
users:
  app: {password_env: APP_PASSWORD}
permissions:
  app: {write: ^events$, topics: {events: {write: '^invoice\.'}}}
`,
	check: checkTopicPermissions,
}

var passwordInFile = Rule{
	Name:     "password-in-file",
	Severity: Warning,
	Summary:  "A password is written in the file.",
	Doc: `Whoever can read the file, or its history, can log in with it. That goes for a user's password and for one in
the URI of a link. A password's hash is not reported.`,
	Bad: `users:
  billing: {password: changeme}
`,
	Good: `users:
  billing: {password_env: BILLING_PASSWORD}
`,
	check: checkWrittenPasswords,
}

func checkUserNames(p *pass) {
	users := access.Users(p.Resolved)
	reported := map[string]bool{}
	check := func(s subject, pos topology.Position, name, consequence string) {
		if users[name] != nil || reported[name] || len(users) == 0 && name == facts.DefaultUser || p.silenced(s) {
			return
		}
		reported[name] = true
		// A user can have only one set of permissions in a vhost.
		candidates := slices.DeleteFunc(slices.Sorted(maps.Keys(users)), func(user string) bool {
			return s.kind == topology.KindPermission && slices.ContainsFunc(p.Vhost.Permissions, func(other *topology.Permission) bool { return other.User == user })
		})
		finding := Finding{
			Pos: pos, Message: fmt.Sprintf("%s is not declared, so %s", display.Object(topology.KindUser, name), consequence),
			Fix: cmp.Or(suggest.DidYouMean(name, candidates), "declare it under users, with `external: true` if someone else creates it"),
		}
		if len(users) == 0 {
			finding.Severity = Warning
		}
		p.report(s, finding)
	}
	const refused = "a broker that lacks it refuses its permissions"
	for _, permission := range p.Vhost.Permissions {
		check(ofPermission(permission), permission.Pos, permission.User, refused)
	}
	for _, topic := range p.Vhost.TopicPermissions {
		check(ofTopicPermission(topic), topic.Pos, topic.User, refused)
	}
	for _, publisher := range p.Vhost.Publishers {
		if publisher.User != "" {
			check(ofPublisher(publisher), publisher.At("user"), publisher.User, "publisher "+display.Name(publisher.Name)+" may have nobody to log in as")
		}
	}
}

func checkPublisherPermissions(p *pass) {
	users := sync.OnceValue(func() map[string]*topology.User { return access.Users(p.Resolved) })
	for _, publisher := range p.Vhost.Publishers {
		if publisher.User == "" {
			continue
		}
		// A pattern that cannot be matched offline shows no fault.
		refusal, _ := access.CheckPublisher(p.Resolved, publisher)
		if refusal == nil {
			continue
		}
		finding := Finding{
			Pos: publisher.At("user"), Witness: simulate.Arguments(topology.Scenario{Message: refusal.Message}),
			Message: fmt.Sprintf("the broker refuses publisher %s: %s", display.Name(publisher.Name), refusal.Reason),
		}
		needed := access.Describe(effective.PatternFor(access.ExchangeName(publisher.Exchange)))
		switch user := users()[publisher.User]; {
		case refusal.Topic != nil:
			finding.Pos, finding.Related = publisher.At("keys", refusal.Pattern), refusal.Topic.At("write")
			finding.Fix = "widen the topic permission, or correct the key"
			if refusal.Pattern != refusal.Message.Key {
				finding.Severity = Warning
			}
		case refusal.Permission != nil:
			finding.Related, finding.Fix = refusal.Permission.At("write"), "add "+needed+" to its write permission, after a |"
		case user == nil || user.External:
			continue // Its permissions are someone else's to give.
		default:
			finding.Fix = "give it permissions, with write: " + needed
		}
		p.report(ofPublisher(publisher), finding)
	}
}

func checkTopicPermissions(p *pass) {
	var topicExchanges []string
	for _, x := range p.Exchanges {
		if x.Type == topology.Topic {
			topicExchanges = append(topicExchanges, x.Name)
		}
	}
	for _, topic := range p.Vhost.TopicPermissions {
		// This one is meant to restrict nothing.
		if topic.Write == ".*" && topic.Read == ".*" {
			continue
		}
		idle := fmt.Sprintf("so the topic permission of %s on it restricts nothing", display.Object(topology.KindUser, topic.User))
		switch x := p.Exchange(topic.Exchange); {
		case x == nil:
			finding := Finding{Message: fmt.Sprintf("%s is not declared, %s", exchangeLabel(topic.Exchange), idle), Fix: suggest.DidYouMean(topic.Exchange, topicExchanges)}
			if finding.Fix == "" {
				finding.Severity, finding.Fix = Info, "declare the exchange, with `external: true` if it is someone else's"
			}
			p.report(ofTopicPermission(topic), finding)
		case x.Type != "" && x.Type != topology.Topic:
			p.report(ofTopicPermission(topic), Finding{
				Message: fmt.Sprintf("%s is of type %s, %s", exchangeLabel(x.Name), display.Name(string(x.Type)), idle),
				Fix:     "remove it, or have the user publish through a topic exchange", Related: x.At("type"),
			})
		}
	}
}

func checkWrittenPasswords(p *pass) {
	report := func(s subject, pos topology.Position, field string) {
		p.report(s, Finding{
			Pos: pos, Message: fmt.Sprintf("a password of %s is written in the file", named([]subject{s})),
			Fix: fmt.Sprintf("change the password, and keep the new one out of the file with %[1]s_env or %[1]s_file", field),
		})
	}
	checkLocation := func(s subject, end string, location topology.Location) {
		if location.URI.Literal && len(secrets.InLocation(location)) > 0 && !p.foreign(s.Declaration) {
			report(s, s.At(end, "uri"), "uri")
		}
	}
	for _, user := range p.Vhost.Users {
		if user.Password.Literal && user.Password.IsSet() {
			report(ofUser(user), user.At("password"), "password")
		}
	}
	for _, shovel := range p.Vhost.Shovels {
		checkLocation(ofShovel(shovel), "from", shovel.From.Location)
		checkLocation(ofShovel(shovel), "to", shovel.To.Location)
	}
	for _, upstream := range p.Vhost.Upstreams {
		checkLocation(ofUpstream(upstream), "from", upstream.Location)
	}
}
