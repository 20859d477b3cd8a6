package validate

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/fault"
	"github.com/rmqtopo/rmqtopo/topology"
)

var mends = slices.Concat(routingMends, deadLetterMends, settingMends, linkMends, accessMends)

const aName = `("(?:[^"\\]|\\.)*"|[^\s,;:]+)`

var routingMends = []mend{
	{"undeclared-reference", `^declare it under (exchange|queue)s`, func(m *mending) {
		declareExternal(m.Vhost, m.match[1], m.said(aName + `(?:, which)? is not declared`)[0])
	}},
	{"undeclared-reference", `^(\S+) is a queue: write dead_letter`, func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) { deadLetterTo(q, m.match[1]) })
	}},
	{"key-unroutable", "bind a queue for it$|^bind a queue to it", func(m *mending) {
		f := m.faultOf(func(f fault.Fault) bool { return f.Publisher == m.publisher() })
		if f.Exchange.RoutesAs() != topology.Topic && f.Pattern != f.Key {
			// A direct exchange cannot bind a pattern, so this is where the publisher is corrected.
			f.Publisher.Keys[slices.Index(f.Publisher.Keys, f.Pattern)] = f.Key
		}
		if f.Exchange.RoutesAs() == topology.Topic {
			f.Key = f.Pattern
		}
		m.bindNewQueue(m.Vhost, f.Exchange.Name, f.Key)
	}},
	{"key-unroutable", "remove `internal`", func(m *mending) { m.resolved.Exchange(m.publisher().Exchange).Internal = false }},
	{"key-unroutable", "^use a queue's name", func(m *mending) { m.publisher().Keys = []string{m.Queues[0].Name} }},
	{"binding-unreachable", "remove the binding", (*mending).removeBinding},
	{"binding-duplicate", "^remove one", (*mending).removeBinding},
	{"hash-binding-repeated", "^keep one binding", (*mending).removeBinding},
	{"binding-type-mismatch", "make the exchange (?:a|direct or) topic", func(m *mending) { m.resolved.Exchange(m.binding().Source).Type = topology.Topic }},
	{"binding-type-mismatch", "^put the wildcard in a word", func(m *mending) {
		b := m.binding()
		b.Key = regexp.MustCompile(`[^.]*[*#][^.]*`).ReplaceAllString(b.Key, "*")
	}},
	{"binding-type-mismatch", "remove the conditions", func(m *mending) { m.binding().Arguments = nil }},
	{"binding-type-mismatch", "^use match: all-with-x", func(m *mending) { m.binding().Arguments["x-match"] = "all-with-x" }},
	{"binding-type-mismatch", "^bind with headers", func(m *mending) { m.binding().Arguments = topology.Table{"kind": "pdf"} }},
	{"alternate-missing", "^set alternate_exchange", func(m *mending) {
		m.eachExchange(func(x *topology.ExchangeSettings) { setAlternate(x, m.newFanout()) })
	}},
	{"alternate-ineffective", `^give (\S+) an alternate exchange too`, func(m *mending) { setAlternate(m.resolved.Exchange(m.match[1]), m.newFanout()) }},
	{"alternate-ineffective", "^remove binding (.*), which leads", func(m *mending) {
		m.Bindings = slices.DeleteFunc(m.Bindings, func(b *topology.Binding) bool { return b.String() == m.match[1] })
	}},
	{"alternate-ineffective", "^end the chain|^make the alternate a fanout", func(m *mending) {
		m.eachExchange(func(x *topology.ExchangeSettings) { setAlternate(x, m.newFanout()) })
	}},
	{"alternate-on-delayed", "^take the alternate exchange off", func(m *mending) {
		m.eachExchange(func(x *topology.ExchangeSettings) { setAlternate(x, nil) })
	}},
	{"undecided", "^use fewer # words", func(m *mending) {
		for _, publisher := range m.Publishers {
			publisher.Keys = []string{"#"}
		}
	}},
	{"undecided", "^write a simpler pattern", func(m *mending) { m.policy(m.Finding.Name).Pattern = "^simple" }},
}

var deadLetterMends = []mend{
	{"dead-letter-unroutable", "^name the queue that should get them", func(m *mending) { m.eachQueue(m.keepDeadLetters) }},
	{"dead-letter-unroutable", "^bind a queue (?:to|that takes them|with that key)", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) {
			m.bindNewQueue(m.Vhost, q.DeadLetterExchange.Value, q.DeadLetterRoutingKey.Value)
		})
	}},
	{"dead-letter-unroutable", "^set a dead-letter routing key that is bound", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) {
			set(q, "dead-letter-routing-key", "dead")
			m.bindNewQueue(m.Vhost, q.DeadLetterExchange.Value, "dead")
		})
	}},
	{"dead-letter-unroutable", "make the exchange a topic", func(m *mending) {
		x := m.resolved.Exchange(m.resolved.Queue(m.Finding.Name).DeadLetterExchange.Value)
		x.Type, x.Bindings[0].Key = topology.Topic, "#"
	}},
	{"dead-letter-missing", "^add dead_letter", func(m *mending) { m.eachQueue(m.keepDeadLetters) }},
	{"dead-letter-missing", "^remove the limit", func(m *mending) { m.eachQueue(removeLimits) }},
	{"dead-letter-missing", "set delivery_limit: unlimited$", func(m *mending) { m.eachQueue(liftDeliveryLimit) }},
	{"dead-letter-missing", "set delivery_limit: unlimited, and remove the limit", func(m *mending) {
		m.eachQueue(liftDeliveryLimit)
		m.eachQueue(removeLimits)
	}},
	{"expires-drops-messages", "^remove expires", func(m *mending) { m.eachQueue(func(q *topology.QueueSettings) { set(q, "expires", nil) }) }},
	{"not-durable", "^make it durable", func(m *mending) {
		if m.Finding.Kind == topology.KindQueue {
			m.resolved.Queue(m.Finding.Name).Durable = true
		} else {
			m.resolved.Exchange(m.Finding.Name).Durable = true
		}
	}},
	{"dead-letter-cycle", "send its dead letters to (?:a queue that keeps them|another queue)", func(m *mending) { m.eachQueue(m.keepDeadLetters) }},
	{"dead-letter-cycle", "^remove the limit from the queue", func(m *mending) { m.eachQueue(removeLimits) }},
	{"dead-letter-cycle", `set delivery_limit: unlimited on (\S+)`, func(m *mending) { liftDeliveryLimit(m.resolved.Queue(m.match[1])) }},
	{"dead-letter-hot-loop", "or to a queue that keeps the message", func(m *mending) { m.eachQueue(m.keepDeadLetters) }},
	{"", `^narrow the pattern of policy "(.*)" so that`, func(m *mending) { m.policy(m.match[1]).Pattern = "^(?!" + strings.Join(m.names(), "$|") + "$)" }},
	{"retry-unbounded", "then silence this rule", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) { q.LintIgnore = []string{"retry-unbounded"} })
	}},
	{"dead-letter-duplicates", "on a wait queue of its own", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) {
			deadLetterTo(q, m.newQueue(m.Vhost))
			m.Queues[len(m.Queues)-1].Arguments = topology.Table{"x-message-ttl": int64(1000), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": q.Name}
		})
	}},
	{"dead-letter-refused", "^remove the length limit", func(m *mending) { m.eachQueue(removeLimits) }},
	{"dead-letter-refused", "do so at least once", func(m *mending) {
		feeder := m.resolved.Queue(m.said(`dead letters of ` + aName)[0])
		feeder.Type = topology.Quorum
		set(feeder, "overflow", "reject-publish")
		set(feeder, "dead-letter-strategy", "at-least-once")
	}},
	{"delay-ladder-gap", `^bind (\S+) to (\S+) with key (\S+)$`, func(m *mending) {
		m.Bindings = append(m.Bindings, &topology.Binding{Source: m.match[2], Destination: m.match[1], DestinationKind: topology.KindExchange, Key: m.match[3]})
	}},
	{"dead-letter-mixed", `dead_letter: \{queue: (\S+)\} on (\S+)`, func(m *mending) { deadLetterTo(m.resolved.Queue(m.match[2]), m.match[1]) }},
	{"dead-letter-queue-idle", `dead_letter: \{queue: (\S+)\} to ([^\s,]+)`, func(m *mending) { deadLetterTo(m.resolved.Queue(m.match[2]), m.match[1]) }},
}

var settingMends = []mend{
	{"", `^did you mean "([^"]*)"\?$`, func(m *mending) {
		if strings.Contains(m.Finding.Message, "has an end in vhost") {
			m.rewrite(`^vhost: \w+`, "vhost: "+m.match[1])
		} else {
			m.rewrite(valueHere, m.match[1])
		}
	}},
	{"duration-unit", `^write (\d+)`, func(m *mending) { m.rewrite(valueHere, m.match[1]) }},
	{"definitions-incomplete", `^list it under "vhosts"`, func(m *mending) {
		m.source = strings.Replace(m.source, "{", `{"vhosts": [{"name": "`+m.Finding.Name+`"}],`, 1)
		m.all = parseAll(m.t, m.source)
	}},
	{"manifest-conflict", "^give each its own spec.name", func(m *mending) { m.rewrite(valueHere, m.newName()) }},
	{"setting-invalid", "^remove those keys", func(m *mending) {
		policy := m.policy(m.Finding.Name)
		maps.DeleteFunc(policy.Definition, func(key string, _ any) bool { return strings.HasPrefix(key, "ha-") })
	}},
	{"setting-ignored", "^remove the argument", func(m *mending) {
		key := m.said(`: (\S+) of policy`)[0]
		if m.Finding.Kind == topology.KindExchange {
			m.eachExchange(func(x *topology.ExchangeSettings) { x.Arguments = withEntry(x.Arguments, key, nil) })
		} else {
			m.eachQueue(func(q *topology.QueueSettings) { q.Arguments = withEntry(q.Arguments, "x-"+key, nil) })
		}
	}},
	{"", "^(?:use|set overflow:|add overflow:) reject-publish", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) { set(q, "overflow", "reject-publish") })
	}},
	{"stream-retention-coarse", "^set x-(stream-max-segment-size-bytes)", func(m *mending) {
		m.eachQueue(func(q *topology.QueueSettings) { set(q, m.match[1], int64(1000)) })
	}},
	{"policy-tie", "^give one a higher priority", func(m *mending) { m.policy(m.Finding.Name).Priority += 100 }},
	{"policy-shadowed", "^raise its priority", func(m *mending) { m.policy(m.Finding.Name).Priority += 100 }},
	{"", `^repeat (.*) in (?:operator )?policy (\S+)$`, func(m *mending) {
		loser := m.policy(m.said(`(?:so|wins over) (?:operator )?policy ` + aName)[0])
		for key := range strings.SplitSeq(m.match[1], ", ") {
			m.policy(m.match[2]).Definition[key] = loser.Definition[key]
		}
	}},
	{"policy-shadowed", `^give queue (\S+) a policy of higher priority, .* the keys of policy ([^;]+)`, func(m *mending) {
		definition := maps.Clone(m.policy(m.Finding.Name).Definition)
		maps.Copy(definition, m.policy(m.match[2]).Definition)
		m.Policies = append(m.Policies, &topology.Policy{Name: m.newName(), Pattern: "^" + m.match[1] + "$", ApplyTo: "queues", Priority: 100, Definition: definition})
	}},
	{"policy-skipped", `^give (\S+) queues a policy without (.*), and narrow`, func(m *mending) {
		skipped := m.policy(m.Finding.Name)
		narrow := *skipped
		narrow.Name, narrow.Definition = m.newName(), maps.Clone(skipped.Definition)
		maps.DeleteFunc(narrow.Definition, func(key string, _ any) bool { return strings.Contains(m.match[2], key) })
		types := map[string][2]string{"classic": {"classic_queues", "quorum_queues"}, "quorum": {"quorum_queues", "classic_queues"}, "stream": {"streams", "quorum_queues"}}[m.match[1]]
		narrow.ApplyTo, skipped.ApplyTo = types[0], types[1]
		m.Policies = append(m.Policies, &narrow)
	}},
	{"policy-unused", "^check the pattern and apply_to", func(m *mending) {
		m.policy(m.Finding.Name).Pattern, m.policy(m.Finding.Name).ApplyTo = ".*", "all"
	}},
}

var linkMends = []mend{
	{"shovel-unroutable", "bind a queue for it$|^give the shovel a key that is bound", func(m *mending) {
		to := &m.shovel().To
		to.Key = cmp.Or(to.Key, new("shovelled"))
		there := m.all.Vhost(cmp.Or(to.Vhost, m.Name))
		if *to.Exchange == "" {
			to.Key = new(m.newQueue(there))
		} else {
			m.bindNewQueue(there, *to.Exchange, *to.Key)
		}
	}},
	{"shovel-loop", "^give the shovel a destination", func(m *mending) { m.shovel().To = topology.ShovelEnd{Queue: m.newQueue(m.Vhost)} }},
	{"shovel-overflow", `set delivery_limit: unlimited on ([^\s,]+)`, func(m *mending) { liftDeliveryLimit(m.resolved.Queue(m.match[1])) }},
	{"shovel-overflow", `on ([^\s,]+), or give it a dead_letter`, func(m *mending) { m.keepDeadLetters(m.resolved.Queue(m.match[1])) }},
	{"link-ack-unsafe", "^remove ack-mode", func(m *mending) { m.rewrite(valueHere, "on-confirm") }},
	{"link-end-missing", "^declare it", func(m *mending) {
		end := m.said(`^(queue|exchange) ` + aName + ` of .* is not declared in (?:this vhost|vhost ` + aName + `)`)
		declareExternal(m.all.Vhost(cmp.Or(end[2], m.Name)), end[0], end[1])
	}},
	{"link-end-missing", "remove `internal`", func(m *mending) {
		to := m.shovel().To
		topology.Resolve(m.all.Vhost(cmp.Or(to.Vhost, m.Name))).Exchange(*to.Exchange).Internal = false
	}},
	{"link-end-missing", "^give from.key", func(m *mending) { m.shovel().From.Key = new("#") }},
	{"link-end-missing", "^add that vhost's files", func(m *mending) {
		m.all.Vhosts = append(m.all.Vhosts, &topology.Vhost{Name: m.said(`in vhost ` + aName)[0]})
	}},
	{"upstream-undeclared", "^declare it", func(m *mending) {
		named := m.said(`names (?:upstream|federation-upstream-\w+) (set )?` + aName)
		if named[0] != "" {
			m.UpstreamSets = append(m.UpstreamSets, &topology.UpstreamSet{Name: named[1], Members: []topology.Table{{"upstream": named[1]}}})
		}
		m.Upstreams = append(m.Upstreams, &topology.Upstream{Name: strings.Trim(named[1], "^$"), External: true})
	}},
}

var accessMends = []mend{
	{"user-undeclared", "^declare it under users", func(m *mending) {
		m.Users = append(m.Users, &topology.User{Name: m.said(`^user ` + aName)[0], External: true})
	}},
	{"publish-denied", `^add '?([^']+)'? to its write permission`, func(m *mending) { m.permission(m.publisher().User).Write += "|" + m.match[1] }},
	{"publish-denied", `^give it permissions, with write: '?([^']+)`, func(m *mending) {
		m.Permissions = append(m.Permissions, &topology.Permission{User: m.publisher().User, Write: m.match[1]})
	}},
	{"publish-denied", "^widen the topic permission", func(m *mending) {
		for _, topic := range m.TopicPermissions {
			topic.Write = ".*"
		}
	}},
	{"permission-broad", `^write '?([^']+)`, func(m *mending) { m.rewrite(valueHere, "'"+m.match[1]+"'") }},
	{"topic-permission-idle", "^declare the exchange", func(m *mending) { declareExternal(m.Vhost, "exchange", m.said(`^exchange ` + aName)[0]) }},
	{"topic-permission-idle", "^remove it", func(m *mending) {
		m.TopicPermissions = slices.DeleteFunc(m.TopicPermissions, func(p *topology.TopicPermission) bool { return p.ID() == m.Finding.Name })
	}},
	{"password-in-file", "with password_env", func(m *mending) {
		m.Users[slices.IndexFunc(m.Users, func(u *topology.User) bool { return u.Name == m.Finding.Name })].Password = topology.Secret{Env: "PASSWORD"}
	}},
	{"password-in-file", "with uri_env", func(m *mending) {
		for _, shovel := range m.Shovels {
			shovel.From.URI.Literal, shovel.To.URI.Literal = false, false
		}
		for _, upstream := range m.Upstreams {
			upstream.URI = topology.Secret{Env: "URI"}
		}
	}},
}
