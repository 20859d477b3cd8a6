package topology

import (
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
)

func (d *documentReader) readQueue(e entry) {
	settings := d.fields(e.value, "a queue", queueFields)
	queue := *d.queueDefaults
	if d.isExternal(settings) {
		queue = Queue{Durable: true, External: true}
	}
	queue.Name, queue.Pos = e.name, d.pos(e.key)
	d.readQueueSettings(settings, &queue, e.key)
	d.vhost.addQueue(&queue)
	d.readBindings(settings, KindQueue, e.name, d.vhost)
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
		case renamedFromField:
			r.readRenamedFrom(e, queue)
		case "alert":
			queue.Alert = r.readAlert(e)
		case "extra_bindings":
			queue.KeepExtraBindings = r.keepsExtraBindings(e)
		case "description", "lint_ignore":
			r.readNote(e, &queue.Declaration)
		case "arguments":
			arguments.setRaw(e)
		case "delivery_limit":
			r.readDeliveryLimit(e, queue, arguments)
		case setting.DeadLetterGroup:
			r.readDeadLetter(e, arguments)
		default:
			arguments.readNamed(namedQueueSettings, e)
		}
	}
	if _, given := queue.Arguments[deliveryLimitArgument]; given {
		queue.UnlimitedDeliveries = false
	}
	r.liftQueueType(queue)
}

func (r *reader) readQueueType(e entry, queue *Queue, arguments *argumentSet) {
	queue.Type = ""
	if !r.optsOut(e) {
		queue.Type = QueueType(r.choice(e, queueTypes...))
		arguments.claim(facts.QueueTypeArgument, r.pos(e.value))
		queue.remark(e.name, r.pos(e.value))
	}
}

// liftQueueType moves a raw x-queue-type out of the arguments. A type that the broker
// does not have is kept, to be refused along with its other refusals.
func (r *reader) liftQueueType(queue *Queue) {
	value, given := queue.Arguments[facts.QueueTypeArgument]
	if !given {
		return
	}
	delete(queue.Arguments, facts.QueueTypeArgument)
	name, isText := value.(string)
	if !isText {
		name = FormatValue(value)
	}
	queue.Type = QueueType(name)
	queue.remark("type", queue.At("arguments", facts.QueueTypeArgument))
}

// readDeliveryLimit keeps `unlimited` out of the arguments, as its value depends on the version.
func (r *reader) readDeliveryLimit(e entry, queue *Queue, arguments *argumentSet) {
	text, _ := r.text(e)
	queue.UnlimitedDeliveries = strings.EqualFold(text, "unlimited")
	if !queue.UnlimitedDeliveries {
		arguments.readNamed(namedQueueSettings, e)
		return
	}
	arguments.claim(deliveryLimitArgument, r.pos(e.value))
	delete(queue.Arguments, deliveryLimitArgument)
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
		if e.name == "queue" {
			arguments.set(setting.Argument(setting.DeadLetterExchange), "", e.value)
			arguments.set(setting.Argument(setting.DeadLetterRoutingKey), r.name(e), e.value)
		} else {
			arguments.readNamed(namedDeadLetterSettings, e)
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
