package verbatim

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// The sections of an AMQP 1.0 message.
const (
	headerSection = 0x70 + iota
	deliveryAnnotationsSection
	annotationsSection
	propertiesSection
	applicationPropertiesSection
	dataSection
	footerSection = 0x78
)

// The fields of the header section.
const (
	durableField = iota
	priorityField
	ttlField
	firstAcquirerField
	deliveryCountField
	headerFields
)

// The fields of the properties section.
const (
	messageIDField = iota
	userIDField
	toField
	subjectField
	replyToField
	correlationIDField
	contentTypeField
	contentEncodingField
	absoluteExpiryField
	creationTimeField
	groupIDField
	groupSequenceField
	replyToGroupIDField
	propertyFields
)

// The annotations that the broker adds on delivery.
const (
	exchangeAnnotation     = "x-exchange"
	routingKeyAnnotation   = "x-routing-key"
	deathsAnnotation       = "x-opt-deaths"
	receivedTimeAnnotation = "x-opt-rabbitmq-received-time"
)

// Message10 is a message as AMQP 1.0 delivered it.
type Message10 struct {
	header, properties []value
	// These two have keys and values by turns.
	annotations, applicationProperties []value
	// encodedProperties is nil without that section. tail is the sections after it.
	encodedProperties value
	tail              []value
}

// ParseMessage10 takes the data sections of a message from a [NewAMQP10] connection.
func ParseMessage10(data [][]byte) *Message10 {
	m := &Message10{}
	for _, section := range splitValues(slices.Concat(data...)) {
		switch code, content := describedBy(section); code {
		case headerSection:
			m.header = content.items()
		case deliveryAnnotationsSection: // they are meant for one hop
		case annotationsSection:
			m.annotations = content.items()
		case propertiesSection:
			m.properties, m.encodedProperties = content.items(), section
		case applicationPropertiesSection:
			m.applicationProperties = content.items()
			m.tail = append(m.tail, section)
		default:
			m.tail = append(m.tail, section)
		}
	}
	m.header, m.properties = padded(m.header, headerFields), padded(m.properties, propertyFields)
	return m
}

// describedBy gives the code 0 to a section that has a name for its descriptor.
func describedBy(section value) (code int64, content value) {
	parts := padded(splitValues(section[1:]), 2)
	code, _ = parts[0].number()
	return code, parts[1]
}

func padded(fields []value, length int) []value {
	return append(fields, slices.Repeat([]value{nullValue}, max(0, length-len(fields)))...)
}

// byName indexes the keys and values of a map.
func byName(items []value) map[string]value {
	index := make(map[string]value, len(items)/2)
	for i := 1; i < len(items); i += 2 {
		index[items[i-1].text()] = items[i]
	}
	return index
}

// Count gives the annotation of that name if it is a whole number, and otherwise 0.
func (m *Message10) Count(annotation string) (count int64) {
	if v := byName(m.annotations)[annotation]; v != nil {
		count, _ = v.number()
	}
	return count
}

// HeaderText is the length of the names and text among the application properties.
func (m *Message10) HeaderText() (length int) {
	for _, v := range m.applicationProperties {
		length += len(v.text())
	}
	return length
}

// Native reports whether the message has something that AMQP 0-9-1 cannot carry. The broker's
// conversion from 0-9-1 makes none of it, so the message was published over AMQP 1.0.
func (m *Message10) Native() bool {
	for _, field := range []int{toField, subjectField, absoluteExpiryField, groupSequenceField, replyToGroupIDField} {
		if !m.properties[field].is(null) {
			return true
		}
	}
	for _, id := range []value{m.properties[messageIDField], m.properties[correlationIDField]} {
		if !id.is(null, uuid, string8, string32) || len(id.text()) > facts.MaxNameBytes {
			return true
		}
	}
	replyTo := m.properties[replyToField]
	if !replyTo.is(null) && !strings.HasPrefix(replyTo.text(), "/queues/") || nativeValue(m.properties[creationTimeField]) {
		return true
	}
	for name, v := range byName(m.applicationProperties) {
		// AMQP 0-9-1 takes CC and BCC only as arrays, which become an annotation.
		if strings.HasPrefix(name, "x-") || name == facts.CC || name == facts.BCC || len(name) > facts.MaxNameBytes || nativeValue(v) {
			return true
		}
	}
	for name, v := range byName(m.annotations) {
		if name != deathsAnnotation && name != receivedTimeAnnotation && nativeValue(v) {
			return true
		}
	}
	return !m.hasPlainBody()
}

// hasPlainBody is true for one data section and no footer.
func (m *Message10) hasPlainBody() bool {
	var codes []int64
	for _, section := range m.tail {
		if code, _ := describedBy(section); code != applicationPropertiesSection {
			codes = append(codes, code)
		}
	}
	return slices.Equal(codes, []int64{dataSection})
}

// longestConvertedString is the size above which the broker turns an AMQP 0-9-1 string into binary.
const longestConvertedString = 4096

// endOfPlausibleTime is the year 2286, in milliseconds.
const endOfPlausibleTime = 1e13

func nativeValue(v value) bool {
	switch {
	case v.is(timestamp):
		millis, _ := v.number()
		// The conversion multiplies seconds by 1,000, and a publisher's nanoseconds overflow to any value.
		return millis%1000 != 0 && millis > 0 && millis < endOfPlausibleTime
	case v.is(string32):
		return len(v.text()) > longestConvertedString
	case v.is(list8, list32):
		return slices.ContainsFunc(v.items(), nativeValue)
	case v.is(map8, map32): // the conversion makes symbols of the keys
		return slices.ContainsFunc(slices.Collect(maps.Values(byName(v.items()))), nativeValue)
	}
	return v.is(described, uuid, char, decimal4, decimal8, decimal16, symbol8, symbol32, uLong0, smallULong, uLong8, array8, array32)
}

// Delivery shows as much of the message as it takes to decide where it goes: the text and whole
// numbers among its headers, its deaths, expiration, user, ids and time. The body stands for its size.
func (m *Message10) Delivery() *amqp.Delivery {
	annotations := byName(m.annotations)
	d := &amqp.Delivery{
		Headers: m.headers(), UserId: m.properties[userIDField].text(), Redelivered: !m.header[firstAcquirerField].is(true0),
		MessageId: idText(m.properties[messageIDField]), CorrelationId: idText(m.properties[correlationIDField]),
		ContentType: m.properties[contentTypeField].text(), Body: slices.Concat(append([]value{m.encodedProperties}, m.tail...)...),
	}
	if millis, given := m.properties[creationTimeField].number(); given {
		d.Timestamp = time.UnixMilli(millis)
	}
	if exchange, key := annotations[exchangeAnnotation], annotations[routingKeyAnnotation]; exchange != nil && key != nil {
		d.Exchange, d.RoutingKey = exchange.text(), key.text()
	}
	if ttl, given := m.header[ttlField].number(); given {
		d.Expiration = strconv.FormatInt(ttl, 10)
	}
	return d
}

// idText spells an id as the broker does for AMQP 0-9-1.
func idText(id value) string {
	const uuidSize = 16
	if number, isNumber := id.number(); isNumber {
		return strconv.FormatUint(uint64(number), 10)
	}
	if id.is(uuid) && len(id) == 1+uuidSize {
		return fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", id[1:5], id[5:7], id[7:9], id[9:11], id[11:])
	}
	return id.text()
}

// Size is that of the application's properties, the body and the footer.
func (m *Message10) Size() (size int) {
	for _, section := range m.tail {
		size += len(section)
	}
	return size
}

// Content joins the sections of the body. One that is neither bytes nor text stays encoded.
func (m *Message10) Content() (content []byte) {
	for _, section := range m.tail {
		switch code, v := describedBy(section); {
		case code == applicationPropertiesSection, code == footerSection:
		case v.is(binary8, binary32, string8, string32):
			content = append(content, v.from(1+lengthWidth(v[0]))...)
		default:
			content = append(content, v...)
		}
	}
	return content
}

func (m *Message10) headers() amqp.Table {
	headers := amqp.Table{}
	for name, v := range byName(slices.Concat(m.applicationProperties, m.annotations)) {
		n, isNumber := v.number()
		switch {
		case name == exchangeAnnotation || name == routingKeyAnnotation:
		case name == deathsAnnotation:
			headers[facts.DeathsHeader] = deaths(v)
		case isNumber:
			headers[name] = n
		case v.is(string8, string32, symbol8, symbol32):
			headers[name] = v.text()
		}
	}
	return headers
}

// deaths has the form of x-death.
func deaths(annotation value) (entries []any) {
	for _, death := range annotation.items() {
		entry := amqp.Table{}
		for name, v := range byName(death.items()) {
			n, _ := v.number()
			switch name {
			case "queue", "reason", "exchange":
				entry[name] = v.text()
			case "count":
				entry[name] = n
			case "first-time":
				entry["time"] = time.UnixMilli(n)
			case "ttl":
				entry["original-expiration"] = strconv.FormatInt(n, 10)
			case "routing-keys":
				var keys []any
				for _, key := range v.items() {
					keys = append(keys, key.text())
				}
				entry[name] = keys
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// Encode gives the message to publish, with the changes that were made to its [Message10.Delivery]:
// headers that were added or removed, the expiration, and a user that was removed.
// Unless the user was, the properties and all that follows them are the very same bytes.
func (m *Message10) Encode(changed *amqp.Publishing) []byte {
	ttl := nullValue
	if millis, err := strconv.ParseUint(changed.Expiration, 10, 32); err == nil {
		ttl = binary.BigEndian.AppendUint32(value{uint4}, uint32(millis))
	}
	encodedProperties := m.encodedProperties
	if changed.UserId != m.properties[userIDField].text() {
		fields := slices.Clone(m.properties)
		fields[userIDField] = nullValue
		encodedProperties = append(descriptor(propertiesSection), compoundValue(list32, fields)...)
	}
	return slices.Concat(
		descriptor(headerSection), compoundValue(list32, []value{m.header[durableField], m.header[priorityField], ttl}),
		descriptor(annotationsSection), compoundValue(map32, m.annotationsWith(changed.Headers)),
		encodedProperties, slices.Concat(m.tail...),
	)
}

func (m *Message10) annotationsWith(headers amqp.Table) (items []value) {
	delivered := m.headers()
	isChanged := func(name string) bool {
		if name == deathsAnnotation {
			return delivered[facts.DeathsHeader] != nil && headers[facts.DeathsHeader] == nil
		}
		return name != facts.DeathsHeader && delivered[name] != headers[name]
	}
	for i := 1; i < len(m.annotations); i += 2 {
		if name := m.annotations[i-1].text(); name != exchangeAnnotation && name != routingKeyAnnotation && !isChanged(name) {
			items = append(items, m.annotations[i-1], m.annotations[i])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !isChanged(name) {
			continue
		}
		switch header := headers[name].(type) {
		case string:
			items = append(items, textValue(symbol32, name), textValue(string32, header))
		case int64:
			items = append(items, textValue(symbol32, name), binary.BigEndian.AppendUint64(value{long8}, uint64(header)))
		}
	}
	return items
}
