package topology

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

var (
	publisherFields = slices.Concat([]string{"exchange", "key", "keys", "headers", "mandatory", "user"}, noteFields)
	testFields      = slices.Concat([]string{"name", "publish", "reject", "requeue", "full", "ack", "expect"}, noteFields)
	publishFields   = []string{"exchange", "key", "headers", "mandatory", "expiration", "priority", "user"}
	expectFields    = []string{"queues", "routed", "publish", "reason", "after"}

	publishOutcomes = []string{"accepted", "returned", "nacked", "refused"}
	endReasons      = []string{facts.Rejected, facts.Expired, facts.MaxLength, facts.DeliveryLimit, "unroutable", "cycle", "queue_expired"}
)

func (d *documentReader) readPublisher(named entry) {
	publisher := &Publisher{Name: named.name, Declaration: Declaration{Pos: d.pos(named.key)}}
	settings := d.fields(named.value, "a publisher", publisherFields)
	d.require(settings, named.key, fmt.Sprintf("publisher %q", named.name), "exchange")
	for _, e := range settings.list {
		switch e.name {
		case "exchange":
			publisher.Exchange = d.name(e)
			publisher.mark(e.name, "", d.pos(e.value))
		case "user":
			publisher.User = d.name(e)
			publisher.mark(e.name, "", d.pos(e.value))
		case "headers":
			publisher.Headers = d.table(e, &publisher.Declaration, e.name)
		case "mandatory":
			d.readFlag(e, &publisher.Mandatory, &publisher.Declaration)
		default:
			d.readNote(e, &publisher.Declaration)
		}
	}
	d.eachKey(settings, func(key string, at *yaml.Node) {
		publisher.Keys = append(publisher.Keys, key)
		if at != nil {
			publisher.mark("keys", key, d.pos(at))
		}
	})
	addOnce(d.vhost, &d.vhost.Publishers, publisher, objectName{KindPublisher, publisher.Name}, publisher.Pos)
}

func (d *documentReader) readTests(section entry) {
	for _, item := range d.items(section) {
		if test, exists := d.changedTest(item); exists {
			d.readTest(test, d.vhost)
		}
	}
}

func (r *reader) readTest(item *yaml.Node, vhost *vhostBuilder) {
	test := &Test{}
	settings := r.fields(item, "a test", testFields)
	r.require(settings, item, "a test", "name", "publish", "expect")
	for _, e := range settings.list {
		switch e.name {
		case "name":
			test.Name, test.Pos = r.name(e), r.pos(e.value)
		case "publish":
			r.readPublish(e, test)
		case "reject":
			test.Scenario.Reject = r.readCounts(e, test)
		case "requeue":
			test.Scenario.Requeue = r.readCounts(e, test)
		case "full":
			test.Scenario.Full = r.texts(e, &test.Declaration)
		case "ack":
			test.Scenario.Ack = r.texts(e, &test.Declaration)
		case "expect":
			r.readExpectation(e, test)
		default:
			r.readNote(e, &test.Declaration)
		}
	}
	if settings.has("name") {
		addOnce(vhost, &vhost.Tests, test, objectName{KindTest, test.Name}, test.Pos)
	}
}

func (r *reader) readPublish(section entry, test *Test) {
	message := &test.Scenario.Message
	settings := r.fields(section.value, "publish", publishFields)
	r.require(settings, section.key, "publish", "exchange")
	for _, e := range settings.list {
		test.mark("publish", e.name, r.pos(e.value))
		switch e.name {
		case "exchange":
			message.Exchange = r.name(e)
		case "key":
			message.Key = r.routingKey(e)
		case "user":
			message.User = r.name(e)
		case "headers":
			message.Headers = r.table(e, &test.Declaration, e.name)
		case "mandatory":
			message.Mandatory = r.boolean(e)
		case "expiration":
			message.ExpirationMillis = r.notNegative(e, r.duration(e))
		case "priority":
			message.Priority = r.notNegative(e, r.integer(e))
			if *message.Priority > facts.MaxPriority {
				r.fail(e.value, fmt.Sprintf("priority must be from 0 to %d", facts.MaxPriority), "")
			}
		}
	}
}

// readCounts reads {QUEUE: N} or {QUEUE: always}.
func (r *reader) readCounts(section entry, test *Test) map[string]int {
	counts := map[string]int{}
	for _, e := range r.entries(section.value, section.name) {
		test.mark(section.name, e.name, r.pos(e.key))
		if text, _ := r.text(e); strings.EqualFold(text, "always") {
			counts[e.name] = EveryTime
		} else {
			counts[e.name] = int(min(*r.notNegative(e, r.parsed(e, units.ParseInteger, "write a number, or always")), math.MaxInt32))
		}
	}
	return counts
}

func (r *reader) readExpectation(section entry, test *Test) {
	settings := r.fields(section.value, "expect", expectFields)
	if len(settings.list) == 0 && !settings.mistaken {
		r.fail(section.key, "expect checks nothing", "give at least one of: "+strings.Join(expectFields, ", "))
	}
	for _, e := range settings.list {
		test.mark("expect", e.name, r.pos(e.value))
		switch e.name {
		case "queues":
			test.Expect.Queues = r.texts(e, &test.Declaration)
		case "routed":
			test.Expect.Routed = r.texts(e, &test.Declaration)
		case "publish":
			test.Expect.Publish = r.choice(e, publishOutcomes...)
		case "reason":
			test.Expect.Reason = r.choice(e, endReasons...)
		case "after":
			test.Expect.AfterMillis = r.notNegative(e, r.duration(e))
		}
	}
}
