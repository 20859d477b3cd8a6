package topology

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

// Refusal is something in a vhost that its RabbitMQ version would not accept as written.
type Refusal struct {
	Kind Kind
	Name string
	// Object is the object's declaration, and Pos the place of the value at fault.
	Object *Declaration
	Pos    Position
	// Message does not name the object, so it is the same for all that share a faulty value.
	Message string
	Fix     string
	// Uncertain says that it depends on the broker's patch release or configuration, or on rules that are not known yet.
	// Message then says on which.
	Uncertain bool
}

// Refusals lists what the broker would refuse, or would store in a way that no client can
// reach. External and built-in objects are not checked.
func (r *Resolved) Refusals() []Refusal {
	c := &refusalCheck{version: r.Version, rows: setting.In(r.Version)}
	for _, format := range kindFormats {
		if format.refuse != nil {
			format.refuse(c, r)
		}
	}
	return c.refusals
}

// Refusals lists why that version would refuse the binding on an exchange of that type. It leaves out those that are uncertain.
func (b *Binding) Refusals(sourceType ExchangeType, version Version) []Refusal {
	c := &refusalCheck{version: cmp.Or(version, DefaultVersion())}
	c.checkNamedBinding(b, sourceType)
	return slices.DeleteFunc(c.refusals, func(refusal Refusal) bool { return refusal.Uncertain })
}

// refusalCheck checks one object at a time.
type refusalCheck struct {
	version  Version
	rows     setting.Rows
	kind     Kind
	name     string
	object   *Declaration
	refusals []Refusal
}

func (c *refusalCheck) checkVhost(r *Resolved) {
	c.on(KindVhost, r.Vhost.Name, &r.Vhost.Declaration).checkName()
}

func (c *refusalCheck) checkExchanges(r *Resolved) {
	for _, exchange := range r.Vhost.Exchanges {
		if !exchange.External && !exchange.Builtin() {
			c.on(KindExchange, exchange.Name, &exchange.Declaration).checkExchange(exchange)
		}
	}
}

func (c *refusalCheck) checkQueues(r *Resolved) {
	for _, queue := range r.Vhost.Queues {
		if !queue.External {
			c.on(KindQueue, queue.Name, &queue.Declaration).checkQueue(queue)
		}
	}
}

func (c *refusalCheck) checkBindings(r *Resolved) {
	for _, binding := range r.Vhost.Bindings {
		var sourceType ExchangeType
		if source := r.Exchange(binding.Source); source != nil {
			sourceType = source.Type
		}
		c.checkNamedBinding(binding, sourceType)
	}
}

// checkNamedBinding names only a binding that is refused, as naming one takes work.
func (c *refusalCheck) checkNamedBinding(binding *Binding, sourceType ExchangeType) {
	first := len(c.refusals)
	c.on(KindBinding, "", &binding.Declaration).checkBinding(binding, sourceType)
	for i := first; i < len(c.refusals); i++ {
		c.refusals[i].Name = binding.String()
	}
}

func (c *refusalCheck) on(kind Kind, name string, object *Declaration) *refusalCheck {
	c.kind, c.name, c.object = kind, name, object
	return c
}

func (c *refusalCheck) refuse(pos Position, message, fix string) {
	c.refusals = append(c.refusals, Refusal{Kind: c.kind, Name: c.name, Object: c.object, Pos: pos, Message: message, Fix: fix})
}

func (c *refusalCheck) checkName() {
	switch name := c.name; {
	case name == "":
		c.refuse(c.object.Pos, "the name is empty", "give it a name")
	case name == "." || name == "..":
		c.refuse(c.object.Pos, "the management API cannot address that name", "rename it")
	case strings.ContainsAny(name, "\r\n"):
		c.refuse(c.object.Pos, "the broker removes line breaks from a name, so the object would appear under another", "remove the line break")
	case len(name) > facts.MaxNameBytes:
		c.refuse(c.object.Pos, fmt.Sprintf("the name has %d bytes, and AMQP allows %d", len(name), facts.MaxNameBytes), "shorten it")
	case facts.IsBrokerName(name) && (c.kind == KindQueue || c.kind == KindExchange):
		c.refuse(c.object.Pos, "only the broker may declare a name that starts with "+facts.BrokerPrefix, "rename it, or mark it `external: true` if the broker or a plugin creates it")
	case facts.IsOwnName(name) && c.kind != KindVhost && c.object.Pos.Line > 0:
		c.refuse(c.object.Pos, "names that start with "+facts.OwnPrefix+" are kept for the lock and for temporary objects", "rename it")
	}
}

func (c *refusalCheck) checkPattern(pos Position, text string) {
	if err := pattern.Check(text); err != nil {
		fix := `write it as PCRE takes it, with a \ before any such character that is meant as itself`
		if errors.Is(err, pattern.ErrNothingToRepeat) {
			fix = `it is not a glob: write .* for any text, and \. for a dot`
		}
		c.refuse(pos, "the pattern is not a regular expression: "+err.Error(), fix)
	}
	if len(text) > facts.MaxPatternBytes {
		c.since(facts.PatternLengthLimited, func() {
			c.refuse(pos, fmt.Sprintf("the broker refuses a pattern of more than %d bytes, and this has %d", facts.MaxPatternBytes, len(text)), "shorten it")
		})
	}
}

func (c *refusalCheck) checkValue(field, name string, value any, check setting.Check) {
	if check == nil {
		return
	}
	if wanted, fix := check(value); wanted != "" {
		c.refuse(c.object.At(field, name), fmt.Sprintf("the broker refuses %s %s: it must be %s", name, FormatValue(value), wanted), fix)
	}
}

// checkArguments calls check for each argument that has a value.
func (c *refusalCheck) checkArguments(arguments Table, check func(name string, value any)) {
	if len(arguments) == 0 {
		return
	}
	for _, name := range arguments.Keys() {
		if arguments[name] == nil {
			c.refuse(c.object.At("arguments", name), fmt.Sprintf("the broker refuses null as the value of %s", display.Name(name)), "give a value, or leave it out")
		} else {
			check(name, arguments[name])
		}
	}
}

func (c *refusalCheck) checkExchange(exchange *Exchange) {
	c.checkName()
	if name := string(exchange.Type); !slices.Contains(coreExchangeTypes, name) && !strings.HasPrefix(name, "x-") {
		c.refuse(exchange.At("type"), fmt.Sprintf("the broker has no exchange type %q", name), suggest.OrList(name, coreExchangeTypes))
	}
	c.checkArguments(exchange.Arguments, func(name string, value any) {
		if name == setting.AlternateExchange || name == delayedTypeArgument {
			c.checkValue("arguments", name, value, setting.IsText)
		}
	})
	if exchange.Type == DelayedMessage && facts.DelayedPluginRemoved.In(c.version) {
		c.refuse(exchange.At("type"), "the x-delayed-message plugin does not run on RabbitMQ 4.3", "delay with a wait queue that has a TTL and a dead-letter target")
	} else if _, typed := exchange.Arguments[delayedTypeArgument]; exchange.Type == DelayedMessage && !typed {
		c.refuse(exchange.At("type"), "an x-delayed-message exchange needs the argument x-delayed-type", "add arguments: {x-delayed-type: direct}, or another type")
	}
}

func (c *refusalCheck) checkQueue(queue *Queue) {
	c.checkName()
	if !slices.Contains(queueTypes, string(queue.Type)) {
		c.refuse(queue.At("type"), fmt.Sprintf("the broker has no queue type %q", queue.Type), suggest.OrList(string(queue.Type), queueTypes))
		return
	}
	switch {
	case queue.Durable:
	case queue.Type != Classic:
		c.refuse(queue.At("durable"), fmt.Sprintf("a %s queue must be durable", queue.Type), "remove `durable: false`, or use type classic")
	case facts.TransientQueuesRefused.In(c.version):
		c.refuseMaybe(queue.At("durable"),
			fmt.Sprintf("from %s the broker refuses a queue that is neither durable nor exclusive, unless its configuration has %s", facts.TransientQueuesRefused, facts.PermitTransientQueues),
			"make it durable, with `expires` if it is temporary")
	}
	if queue.AutoDelete && queue.Type != Classic {
		c.refuse(queue.At("auto_delete"), fmt.Sprintf("a %s queue cannot be auto-delete", queue.Type), "remove auto_delete, or use type classic")
	}
	arguments := queue.Arguments
	if queue.UnlimitedDeliveries {
		arguments = queue.BrokerArguments(c.version)
	}
	c.checkArguments(arguments, func(name string, value any) { c.checkQueueArgument(queue, name, value) })
}

func (c *refusalCheck) checkQueueArgument(queue *Queue, name string, value any) {
	row, before := argumentRow(c.rows, name), len(c.refusals)
	switch {
	case row.AsArgument != 0 && !row.AsArgument.Has(string(queue.Type)):
		c.refuseOnType(queue, name, row.AsArgument)
	case row.Denied != nil:
		c.refuseDenied(queue.At("arguments", name), name, row)
	case row.Key == setting.DeadLetterRoutingKey && queue.Arguments[setting.Argument(setting.DeadLetterExchange)] == nil:
		c.refuse(queue.At("arguments", name), "the broker refuses a dead-letter routing key without a dead-letter exchange on the queue itself, even if a policy gives one",
			"add dead_letter.exchange, or move the key into the policy")
	case (row.AsArgument | row.UncheckedArgument).Has(string(queue.Type)):
		c.checkValue("arguments", name, value, row.Range)
	}
	if row.Stricter == nil || len(c.refusals) > before {
		return
	}
	c.since(row.Stricter.Since, func() {
		if row.Stricter.AsArgument.Has(string(queue.Type)) {
			c.checkValue("arguments", name, value, row.Stricter.Range)
		} else {
			c.refuseOnType(queue, name, row.Stricter.AsArgument)
		}
	})
}

func (c *refusalCheck) refuseOnType(queue *Queue, name string, takers setting.Types) {
	c.refuse(queue.At("arguments", name), fmt.Sprintf("the broker refuses %s on a %s queue", name, queue.Type),
		fmt.Sprintf("use type %s, or leave the setting out (`false` undoes a default)", takers))
}

func (c *refusalCheck) refuseDenied(pos Position, name string, row *setting.Setting) {
	fix := "remove it, as it only chooses the node of a new queue"
	if name == row.Key {
		// Without the key, a policy would start to apply to other types of queue.
		fix = fmt.Sprintf("set apply_to: classic_queues, and use %s with balanced or client-local", row.Denied.Successor)
	}
	c.refuse(pos, fmt.Sprintf("RabbitMQ %s refuses %s by default", c.version.series(), name),
		fmt.Sprintf("%s; or, if the broker's configuration has %s, say so with lint_ignore", fix, row.Denied.PermittedBy))
}

func (c *refusalCheck) checkBinding(binding *Binding, sourceType ExchangeType) {
	if binding.Source == "" || binding.Destination == "" && binding.DestinationKind == KindExchange {
		c.refuse(binding.At("exchange"), "the default exchange cannot be bound", "remove the binding: that exchange already reaches every queue by its name")
		return
	}
	if len(binding.Key) > facts.MaxNameBytes {
		c.refuse(binding.Pos, fmt.Sprintf("the key has %d bytes, and AMQP allows %d", len(binding.Key), facts.MaxNameBytes), "shorten it")
	}
	if len(binding.Arguments) > 0 && strings.Contains(binding.Key, "~") && !strings.HasSuffix(binding.Key, "~") {
		c.refuse(binding.Pos, "a binding with arguments and a ~ in its key makes the management API fail to list any binding of the vhost", "use a key without ~")
	}
	c.checkArguments(binding.Arguments, func(name string, value any) {
		if name == facts.MatchArgument && sourceType == Headers {
			c.checkValue("arguments", name, value, setting.OneOf(matchModes...))
		}
	})
	if sourceType == ConsistentHash {
		c.checkWeight(binding)
	}
	if sourceType == Topic && strings.Count(binding.Key, "#") > facts.MaxHashWords && hashWords(binding.Key) > facts.MaxHashWords {
		c.since(facts.HashWordsLimited, func() {
			c.refuse(binding.Pos, "the broker refuses a key with more than two # words", "use fewer: #.# matches the same keys as #")
		})
	}
}

func (c *refusalCheck) checkWeight(binding *Binding) {
	switch weight, err := strconv.Atoi(binding.Key); {
	case err != nil || weight < 1:
		c.refuse(binding.Pos, "on a consistent-hash exchange the key is a weight, which must be a whole number from 1", `write key: "1"`)
	case weight > facts.MaxHashWeight:
		c.since(facts.HashWeightLimited, func() {
			c.refuse(binding.Pos, fmt.Sprintf("the broker refuses a weight over %d on a consistent-hash exchange", facts.MaxHashWeight),
				"divide all the exchange's weights by one number, as only their ratio counts")
		})
	}
}

func hashWords(key string) (count int) {
	for _, word := range facts.Words(key) {
		if word == "#" {
			count++
		}
	}
	return count
}
