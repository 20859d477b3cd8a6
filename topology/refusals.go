package topology

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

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
}

// maxNameBytes is the longest name or key that an AMQP client can send.
const maxNameBytes = 255

// Refusals lists what the broker would refuse, or would store in a way that no client can
// reach. External and built-in objects are not judged.
func (r *Resolved) Refusals() []Refusal {
	j := &judge{Resolved: r, keys: catalog(r.Version)}
	j.on(KindVhost, r.Vhost.Name, &r.Vhost.Declaration).checkName()
	for _, exchange := range r.Vhost.Exchanges {
		if !exchange.External && !exchange.Builtin() {
			j.on(KindExchange, exchange.Name, &exchange.Declaration).checkExchange(exchange)
		}
	}
	for _, queue := range r.Vhost.Queues {
		if !queue.External {
			j.on(KindQueue, queue.Name, &queue.Declaration).checkQueue(queue)
		}
	}
	for _, binding := range r.Vhost.Bindings {
		first := len(j.refusals)
		j.on(KindBinding, "", &binding.Declaration).checkBinding(binding)
		// Naming a binding takes work, so only the refused ones are named.
		for i := first; i < len(j.refusals); i++ {
			j.refusals[i].Name = binding.String()
		}
	}
	for _, policy := range r.Vhost.Policies {
		j.on(KindPolicy, policy.Name, &policy.Declaration).checkPolicy(policy)
	}
	for _, policy := range r.Vhost.OperatorPolicies {
		j.on(KindOperatorPolicy, policy.Name, &policy.Declaration).checkPolicy(policy)
	}
	return j.refusals
}

// judge checks one object at a time.
type judge struct {
	*Resolved
	keys     map[string]brokerKey
	kind     Kind
	name     string
	object   *Declaration
	refusals []Refusal
}

func (j *judge) on(kind Kind, name string, object *Declaration) *judge {
	j.kind, j.name, j.object = kind, name, object
	return j
}

func (j *judge) refuse(pos Position, message, fix string) {
	j.refusals = append(j.refusals, Refusal{j.kind, j.name, j.object, pos, message, fix})
}

func (j *judge) checkName() {
	switch name := j.name; {
	case name == "":
		j.refuse(j.object.Pos, "the name is empty", "give it a name")
	case name == "." || name == "..":
		j.refuse(j.object.Pos, "the management API cannot address that name", "rename it")
	case strings.ContainsAny(name, "\r\n"):
		j.refuse(j.object.Pos, "the broker removes line breaks from a name, so the object would appear under another", "remove the line break")
	case len(name) > maxNameBytes:
		j.refuse(j.object.Pos, fmt.Sprintf("the name has %d bytes, and AMQP allows %d", len(name), maxNameBytes), "shorten it")
	case strings.HasPrefix(name, reservedPrefix) && (j.kind == KindQueue || j.kind == KindExchange):
		j.refuse(j.object.Pos, "only the broker may declare a name that starts with amq.", "rename it, or mark it `external: true` if the broker or a plugin creates it")
	case strings.HasPrefix(name, "rmqtopo.") && j.kind != KindVhost && j.object.Pos.Line > 0:
		j.refuse(j.object.Pos, "names that start with rmqtopo. are kept for the lock and for temporary objects", "rename it")
	}
}

func (j *judge) checkValue(field, name string, value any, check valueCheck) {
	if check == nil {
		return
	}
	if wanted, fix := check(value); wanted != "" {
		j.refuse(j.object.At(field, name), fmt.Sprintf("the broker refuses %s %s: it must be %s", name, FormatValue(value), wanted), fix)
	}
}

// checkArguments calls check for each argument that has a value.
func (j *judge) checkArguments(arguments Table, check func(name string, value any)) {
	if len(arguments) == 0 {
		return
	}
	for _, name := range arguments.Keys() {
		if arguments[name] == nil {
			j.refuse(j.object.At("arguments", name), fmt.Sprintf("the broker refuses null as the value of %s", display.Name(name)), "give a value, or leave it out")
		} else {
			check(name, arguments[name])
		}
	}
}

func (j *judge) checkExchange(exchange *Exchange) {
	j.checkName()
	if name := string(exchange.Type); !slices.Contains(coreExchangeTypes, name) && !strings.HasPrefix(name, "x-") {
		j.refuse(exchange.At("type"), fmt.Sprintf("the broker has no exchange type %q", name), suggest.OrList(name, coreExchangeTypes))
	}
	j.checkArguments(exchange.Arguments, func(name string, value any) {
		if name == "alternate-exchange" || name == "x-delayed-type" {
			j.checkValue("arguments", name, value, isText)
		}
	})
	if exchange.Type == DelayedMessage && j.Version.AtLeast(4, 3) {
		j.refuse(exchange.At("type"), "the x-delayed-message plugin does not run on RabbitMQ 4.3", "delay with a wait queue that has a TTL and a dead-letter target")
	} else if _, typed := exchange.Arguments["x-delayed-type"]; exchange.Type == DelayedMessage && !typed {
		j.refuse(exchange.At("type"), "an x-delayed-message exchange needs the argument x-delayed-type", "add arguments: {x-delayed-type: direct}, or another type")
	}
}

func (j *judge) checkQueue(queue *Queue) {
	j.checkName()
	if typeBits[queue.Type] == 0 {
		j.refuse(queue.At("type"), fmt.Sprintf("the broker has no queue type %q", queue.Type), suggest.OrList(string(queue.Type), queueTypes))
		return
	}
	switch {
	case queue.Durable:
	case queue.Type != Classic:
		j.refuse(queue.At("durable"), fmt.Sprintf("a %s queue must be durable", queue.Type), "remove `durable: false`, or use type classic")
	case j.Version.AtLeast(4, 3):
		j.refuse(queue.At("durable"), "RabbitMQ 4.3 refuses, by default, a queue that is neither durable nor exclusive", "make it durable, with `expires` if it is temporary")
	}
	if queue.AutoDelete && queue.Type != Classic {
		j.refuse(queue.At("auto_delete"), fmt.Sprintf("a %s queue cannot be auto-delete", queue.Type), "remove auto_delete, or use type classic")
	}
	arguments := queue.Arguments
	if queue.UnlimitedDeliveries {
		arguments = queue.BrokerArguments(j.Version)
	}
	j.checkArguments(arguments, func(name string, value any) { j.checkQueueArgument(queue, name, value) })
}

func (j *judge) checkQueueArgument(queue *Queue, name string, value any) {
	keyName, prefixed := strings.CutPrefix(name, "x-")
	key := j.keys[keyName]
	if !prefixed || key.argument == 0 {
		return
	}
	pos := queue.At("arguments", name)
	switch {
	case !key.argument.has(queue.Type):
		j.refuse(pos, fmt.Sprintf("the broker refuses %s on a %s queue", name, queue.Type),
			fmt.Sprintf("use type %s, or leave the setting out (`false` undoes a default)", key.argument))
	case j.Version.AtLeast(4, 3) && (name == "x-queue-mode" || name == "x-queue-master-locator"):
		j.refuse(pos, "RabbitMQ 4.3 refuses "+name, "remove it")
	case name == "x-dead-letter-routing-key" && queue.Arguments["x-dead-letter-exchange"] == nil:
		j.refuse(pos, "the broker refuses a dead-letter routing key without a dead-letter exchange on the queue itself, even if a policy gives one",
			"add dead_letter.exchange, or move the key into the policy")
	default:
		j.checkValue("arguments", name, value, key.check)
	}
}

func (j *judge) checkBinding(binding *Binding) {
	if binding.Source == "" || binding.Destination == "" && binding.DestinationKind == KindExchange {
		j.refuse(binding.At("exchange"), "the default exchange cannot be bound", "remove the binding: that exchange already reaches every queue by its name")
		return
	}
	if len(binding.Key) > maxNameBytes {
		j.refuse(binding.Pos, fmt.Sprintf("the key has %d bytes, and AMQP allows %d", len(binding.Key), maxNameBytes), "shorten it")
	}
	if len(binding.Arguments) > 0 && strings.Contains(binding.Key, "~") && !strings.HasSuffix(binding.Key, "~") {
		j.refuse(binding.Pos, "a binding with arguments and a ~ in its key makes the management API fail to list any binding of the vhost", "use a key without ~")
	}
	var sourceType ExchangeType
	if source := j.Exchange(binding.Source); source != nil {
		sourceType = source.Type
	}
	j.checkArguments(binding.Arguments, func(name string, value any) {
		if name == "x-match" && sourceType == Headers {
			j.checkValue("arguments", name, value, oneOf(matchModes...))
		}
	})
	if sourceType == ConsistentHash {
		if weight, err := strconv.Atoi(binding.Key); err != nil || weight < 1 {
			j.refuse(binding.Pos, "on a consistent-hash exchange the key is a weight, which must be a whole number from 1", `write key: "1"`)
		}
	}
	if sourceType == Topic && j.Version.atLeastPatch(4, 3, 5) && hashWords(binding.Key) > 2 {
		j.refuse(binding.Pos, "from 4.3.5 the broker refuses a key with more than two # words", "use fewer: #.# matches the same keys as #")
	}
}

func hashWords(key string) (count int) {
	for word := range strings.SplitSeq(key, ".") {
		if word == "#" {
			count++
		}
	}
	return count
}

func (j *judge) checkPolicy(policy *Policy) {
	j.checkName()
	if err := checkNamePattern(policy.Pattern); err != nil {
		j.refuse(policy.At("pattern"), "the pattern is not a regular expression: "+err.Error(), `it is not a glob: write .* for any text, and \. for a dot`)
	}
	if len(policy.Definition) == 0 {
		j.refuse(policy.At("definition"), "the broker refuses an empty definition", "give it a key, or remove the policy")
	}
	mirroring := slices.DeleteFunc(policy.Definition.Keys(), func(name string) bool { return !slices.Contains(mirroringKeys, name) })
	if len(mirroring) > 0 {
		j.checkMirroring(policy, mirroring)
	}
	for _, name := range policy.Definition.Keys() {
		switch key := j.keys[name]; {
		case key.policy == 0:
			j.refuse(policy.At("definition", name), fmt.Sprintf("%s is not a policy key, so the broker refuses the whole policy", display.Name(name)), j.policyKeyFix(name))
		case j.kind == KindOperatorPolicy && !key.operator:
			j.refuse(policy.At("definition", name), fmt.Sprintf("an operator policy cannot have %s", name), "move it to an ordinary policy")
		case key.policyCheck != nil:
			j.checkValue("definition", name, policy.Definition[name], key.policyCheck)
		default:
			j.checkValue("definition", name, policy.Definition[name], key.check)
		}
	}
}

func (j *judge) checkMirroring(policy *Policy, keys []string) {
	pos, mode, parameters := policy.At("definition", keys[0]), policy.Definition["ha-mode"], policy.Definition["ha-params"]
	switch {
	case j.Version.AtLeast(4, 0):
		j.refuse(pos, fmt.Sprintf("RabbitMQ %s has no classic queue mirroring, so it refuses a policy with %s", j.Version, strings.Join(keys, ", ")),
			"remove those keys and use quorum queues, or target 3.13 (`rabbitmq` in the file, or --rabbitmq) if that is what you run")
	case mode == nil:
		j.refuse(pos, "the broker refuses "+keys[0]+" without ha-mode", "add ha-mode")
	case mode == "all" && parameters != nil:
		j.refuse(policy.At("definition", "ha-params"), "ha-mode all takes no ha-params", "remove ha-params")
	case (mode == "exactly" || mode == "nodes") && parameters == nil:
		j.refuse(pos, "that ha-mode needs ha-params", "add ha-params: a number for exactly, a list for nodes")
	}
}

func (j *judge) policyKeyFix(name string) string {
	plain := strings.ReplaceAll(strings.TrimPrefix(name, "x-"), "_", "-")
	if key := j.keys[plain]; key.policy == 0 && key.argument != 0 || plain == "queue-type" {
		return "set it on the queue: a policy cannot"
	}
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(j.keys)), func(name string) bool { return j.keys[name].policy == 0 })
	if question := suggest.DidYouMean(name, known); question != "" {
		return question
	}
	return "remove it"
}
