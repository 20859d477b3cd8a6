package topology

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
)

var (
	exchangeSettingFields = slices.Concat(
		[]string{"type", "durable", "auto_delete", "internal"}, fieldsOf(namedExchangeSettings), []string{"arguments", "extra_bindings", "lint_ignore"})
	queueSettingFields = slices.Concat(
		[]string{"type", "durable", "auto_delete"}, fieldsOf(namedQueueSettings),
		[]string{setting.DeadLetterGroup, "arguments", "consumed", "alert", "extra_bindings", "lint_ignore"})
	// ownFields make no sense as defaults.
	ownFields      = []string{"bindings", "external", "description"}
	exchangeFields = slices.Concat(exchangeSettingFields, ownFields)
	queueFields    = slices.Concat(queueSettingFields, ownFields, []string{renamedFromField})

	deadLetterFields = append(fieldsOf(namedDeadLetterSettings), "queue")
	alertFields      = []string{"max_messages", "max_per_minute", "for"}

	coreExchangeTypes = []string{string(Direct), string(Fanout), string(Topic), string(Headers)}
)

func (r *reader) readDefaults(defaults fields) (*Exchange, *Queue) {
	exchange, queue := &Exchange{Durable: true}, &Queue{Durable: true}
	for _, e := range defaults.list {
		if e.name == "exchange" {
			r.readExchangeSettings(r.fields(e.value, "defaults.exchange", exchangeSettingFields), exchange, e.key)
		} else {
			r.readQueueSettings(r.fields(e.value, "defaults.queue", queueSettingFields), queue, e.key)
		}
	}
	return exchange, queue
}

func (r *reader) isExternal(settings fields) bool {
	e, found := settings.get("external")
	return found && r.boolean(e)
}

func (d *documentReader) readExchange(e entry) {
	settings := d.fields(e.value, "an exchange", exchangeFields)
	exchange := *d.exchangeDefaults
	builtin, isBuiltin := facts.FindBuiltinExchange(e.name)
	switch {
	case isBuiltin:
		exchange = *builtinModel(builtin)
	case d.isExternal(settings):
		exchange = Exchange{Durable: true, External: true}
	case d.exchangeDefaults.Arguments[setting.AlternateExchange] == e.name:
		exchange.Arguments = maps.Clone(d.exchangeDefaults.Arguments)
		delete(exchange.Arguments, setting.AlternateExchange)
	}
	exchange.Name, exchange.Pos = e.name, d.pos(e.key)
	d.readExchangeSettings(settings, &exchange, e.key)

	if isBuiltin && !exchange.SameDeclaration(builtinModel(builtin)) {
		d.fail(e.key, fmt.Sprintf("%q is a built-in %s exchange, whose settings cannot be changed", e.name, builtin.Type),
			"write only bindings on it; a policy can give it an alternate exchange")
	}
	if exchange.Type == "" && !exchange.External && !settings.mistaken && !settings.has("type") && d.exchangeDefaults.At("type").Line == 0 {
		d.fail(e.key, fmt.Sprintf("exchange %q needs a `type`", e.name), "add type: "+strings.Join(coreExchangeTypes, ", ")+", here or in defaults.exchange")
	}
	d.vhost.addExchange(&exchange)
	d.readBindings(settings, KindExchange, e.name, d.vhost)
}

func (r *reader) readExchangeSettings(settings fields, exchange *Exchange, at *yaml.Node) {
	arguments := r.argumentsOf(&exchange.Declaration, &exchange.Arguments, at)
	for _, e := range rawFirst(settings) {
		switch e.name {
		case "type":
			exchange.Type = r.exchangeType(e)
			exchange.remark(e.name, r.pos(e.value))
		case "durable":
			r.readFlag(e, &exchange.Durable, &exchange.Declaration)
		case "auto_delete":
			r.readFlag(e, &exchange.AutoDelete, &exchange.Declaration)
		case "internal":
			r.readFlag(e, &exchange.Internal, &exchange.Declaration)
		case "arguments":
			arguments.setRaw(e)
		case "extra_bindings":
			exchange.KeepExtraBindings = r.keepsExtraBindings(e)
		case "description", "lint_ignore":
			r.readNote(e, &exchange.Declaration)
		default:
			arguments.readNamed(namedExchangeSettings, e)
		}
	}
}

// rawFirst lets `arguments: false` drop the defaults' arguments before the object sets its own.
func rawFirst(settings fields) []entry {
	list := settings.list
	if i := slices.IndexFunc(list, func(e entry) bool { return e.name == "arguments" }); i > 0 {
		list[0], list[i] = list[i], list[0]
	}
	return list
}

func (r *reader) readFlag(e entry, flag *bool, d *Declaration) {
	*flag = r.boolean(e)
	d.remark(e.name, r.pos(e.value))
}

func (r *reader) keepsExtraBindings(e entry) bool {
	return !r.optsOut(e) && r.choice(e, "keep", "remove") == "keep"
}

// exchangeType takes any x- name, since plugins add types.
func (r *reader) exchangeType(e entry) ExchangeType {
	text, ok := r.text(e)
	lower := strings.ToLower(text)
	if ok && !slices.Contains(coreExchangeTypes, lower) && !strings.HasPrefix(lower, "x-") {
		r.fail(e.value, fmt.Sprintf("there is no exchange type %q", text),
			suggest.OrList(text, append(slices.Clone(coreExchangeTypes), string(ConsistentHash), string(DelayedMessage))))
	}
	return ExchangeType(lower)
}
