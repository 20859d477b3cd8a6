package topology

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

func (r *reader) readQueue(e entry, defaults *Queue, vhost *vhostBuilder) {
	settings := r.fields(e.value, "a queue", queueFields)
	queue := *defaults
	if r.isExternal(settings) {
		queue = Queue{Durable: true, External: true}
	}
	queue.Name, queue.Pos = e.name, r.pos(e.key)
	r.readQueueSettings(settings, &queue, e.key)
	vhost.addQueue(&queue)
	r.readBindings(settings, KindQueue, e.name, vhost)
}

func (r *reader) readQueueSettings(settings fields, queue *Queue, at *yaml.Node) {
	arguments := r.argumentsOf(&queue.Declaration, &queue.Arguments, at)
	for _, e := range rawFirst(settings) {
		switch e.name {
		case "type":
			r.readQueueType(e, queue, arguments)
		case "durable":
			r.readFlag(e, &queue.Durable, &queue.Declaration)
		case "auto_delete":
			r.readFlag(e, &queue.AutoDelete, &queue.Declaration)
		case "consumed":
			queue.Consumed = new(bool)
			r.readFlag(e, queue.Consumed, &queue.Declaration)
		case "alert":
			queue.Alert = r.readAlert(e)
		case "extra_bindings":
			queue.KeepExtraBindings = r.keepsExtraBindings(e)
		case "description", "lint_ignore":
			r.readNote(e, &queue.Declaration)
		default:
			r.readQueueArgument(e, queue, arguments)
		}
	}
	if _, given := queue.Arguments["x-delivery-limit"]; given {
		queue.UnlimitedDeliveries = false
	}
	r.liftQueueType(queue)
}

func (r *reader) readQueueType(e entry, queue *Queue, arguments *argumentSet) {
	queue.Type = ""
	if !r.optsOut(e) {
		queue.Type = QueueType(r.choice(e, queueTypes...))
		arguments.claim("x-queue-type", r.pos(e.value))
		queue.remark(e.name, r.pos(e.value))
	}
}

// liftQueueType moves a raw x-queue-type out of the arguments. A type that the broker
// does not have is kept, to be refused along with its other refusals.
func (r *reader) liftQueueType(queue *Queue) {
	value, given := queue.Arguments["x-queue-type"]
	if !given {
		return
	}
	delete(queue.Arguments, "x-queue-type")
	name, isText := value.(string)
	if !isText {
		name = FormatValue(value)
	}
	queue.Type = QueueType(name)
	queue.remark("type", queue.At("arguments", "x-queue-type"))
}

func (r *reader) readQueueArgument(e entry, queue *Queue, arguments *argumentSet) {
	switch e.name {
	case "arguments":
		arguments.setRaw(e)
	case "message_ttl":
		setNamed(arguments, "x-message-ttl", e, r.duration)
	case "expires":
		setNamed(arguments, "x-expires", e, r.duration)
	case "max_length":
		setNamed(arguments, "x-max-length", e, r.integer)
	case "max_length_bytes":
		setNamed(arguments, "x-max-length-bytes", e, r.size)
	case "max_priority":
		setNamed(arguments, "x-max-priority", e, r.integer)
	case "max_age":
		setNamed(arguments, "x-max-age", e, r.name)
	case "overflow":
		setNamed(arguments, "x-overflow", e, func(e entry) string { return r.choice(e, overflowModes...) })
	case "single_active_consumer":
		if r.boolean(e) {
			arguments.set("x-single-active-consumer", true, e.value)
		} else {
			delete(queue.Arguments, "x-single-active-consumer")
		}
	case "delivery_limit":
		text, _ := r.text(e)
		if queue.UnlimitedDeliveries = strings.EqualFold(text, "unlimited"); queue.UnlimitedDeliveries {
			arguments.claim("x-delivery-limit", r.pos(e.value))
			delete(queue.Arguments, "x-delivery-limit")
		} else {
			setNamed(arguments, "x-delivery-limit", e, r.deliveryLimit)
		}
	case "dead_letter":
		r.readDeadLetter(e, arguments)
	}
}

func (r *reader) deliveryLimit(e entry) int64 {
	return r.parsed(e, units.ParseInteger, "write a number, or unlimited")
}

// readDeadLetter replaces the defaults' dead_letter as a whole.
func (r *reader) readDeadLetter(section entry, arguments *argumentSet) {
	for _, p := range arguments.object.places[:arguments.inherited] {
		if p.field == "arguments" && strings.HasPrefix(p.entry, "x-dead-letter-") {
			delete(*arguments.table, p.entry)
		}
	}
	if r.optsOut(section) {
		return
	}
	if section.value.Kind == yaml.ScalarNode {
		r.fail(section.key, "dead_letter must say where dead letters go", "write dead_letter: {exchange: NAME}, or {queue: NAME}, or false")
		return
	}
	settings := r.fields(section.value, "dead_letter", deadLetterFields)
	if e, found := settings.get("queue"); found && (settings.has("exchange") || settings.has("routing_key")) {
		r.fail(e.key, "dead_letter.queue stands for the default exchange with the queue's name as key, so it cannot go with exchange or routing_key", "keep one form")
		return
	}
	for _, e := range settings.list {
		switch e.name {
		case "exchange":
			setNamed(arguments, "x-dead-letter-exchange", e, r.name)
		case "routing_key":
			setNamed(arguments, "x-dead-letter-routing-key", e, r.routingKey)
		case "queue":
			arguments.set("x-dead-letter-exchange", "", e.value)
			arguments.set("x-dead-letter-routing-key", r.name(e), e.value)
		case "strategy":
			setNamed(arguments, "x-dead-letter-strategy", e, func(e entry) string { return r.choice(e, deadLetterStrategies...) })
		}
	}
}

func (r *reader) readAlert(section entry) (alert Alert) {
	if r.optsOut(section) {
		return alert
	}
	for _, e := range r.fields(section.value, "alert", alertFields).list {
		switch e.name {
		case "max_messages":
			alert.MaxMessages = r.notNegative(e, r.integer(e))
		case "max_per_minute":
			alert.MaxPerMinute = r.notNegative(e, r.integer(e))
		case "for":
			alert.ForMillis = r.notNegative(e, r.duration(e))
		}
	}
	return alert
}
