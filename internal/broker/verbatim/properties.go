package verbatim

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// parcelHeader holds, as encoded properties, whatever amqp091-go is not shown. It never reaches a
// broker, and its name is random so that no publisher's header can have it.
var parcelHeader = facts.OwnHeaderPrefix + "parcel-" + rand.Text()

// What amqp091-go decodes of a table or an array.
const (
	libraryDepth    = 32
	libraryElements = 8192
)

// properties are those of an AMQP 0-9-1 message in their order, each encoded, or nil if absent.
type properties [14][]byte

// The places of the properties that are not short strings, and of the one that the library never sends.
const (
	headersProperty      = 2
	deliveryModeProperty = 3
	priorityProperty     = 4
	timestampProperty    = 9
	clusterIDProperty    = 13
)

func presenceFlag(property int) uint16 { return 1 << (15 - property) }

func parseProperties(encoded []byte) (p properties, wellFormed bool) {
	if len(encoded) < 2 {
		return p, false
	}
	flags, rest := binary.BigEndian.Uint16(encoded), encoded[2:]
	for i := range p {
		if flags&presenceFlag(i) == 0 {
			continue
		}
		var size int
		switch i {
		case headersProperty:
			size = prefixedSize(rest, 4)
		case deliveryModeProperty, priorityProperty:
			size = 1
		case timestampProperty:
			size = 8
		default:
			size = prefixedSize(rest, 1)
		}
		if size > len(rest) {
			return p, false
		}
		p[i], rest = rest[:size], rest[size:]
	}
	return p, true
}

// prefixedSize is that of a value which starts with its length, in 1 or 4 bytes.
// It is more than len(encoded) if the value is cut short.
func prefixedSize(encoded []byte, width int) int {
	switch {
	case len(encoded) < width:
		return width
	case width == 1:
		return 1 + int(encoded[0])
	}
	return 4 + int(binary.BigEndian.Uint32(encoded))
}

func withLength(content []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(content))), content...)
}

func (p *properties) encode() []byte {
	var flags uint16
	for i := range p {
		if p[i] != nil {
			flags |= presenceFlag(i)
		}
	}
	return append(binary.BigEndian.AppendUint16(nil, flags), slices.Concat(p[:]...)...)
}

// headers gives the entries of the table, without its length.
func (p *properties) headers() []byte {
	if p[headersProperty] == nil {
		return nil
	}
	return p[headersProperty][4:]
}

// pack moves into the parcel what the library would fail on, or would not publish again.
func (p *properties) pack() (changed bool) {
	var parcel properties
	for i, value := range p {
		isZero := bytes.Equal(value, []byte{0}) || i == headersProperty && len(value) == 4
		if isZero || i == clusterIDProperty && value != nil {
			parcel[i], changed = value, true
		}
	}
	shown := p.headers()
	if !readableContainer(shown, true, 0) {
		var withheld []byte
		shown, withheld = splitReadable(shown)
		parcel[headersProperty], changed = withLength(withheld), true
	}
	if changed {
		name := append([]byte{byte(len(parcelHeader))}, parcelHeader...)
		p[headersProperty] = withLength(slices.Concat(shown, name, []byte{'x'}, withLength(parcel.encode())))
	}
	return changed
}

// splitReadable prefers the broker's own headers, such as x-death, where there are too many.
func splitReadable(entries []byte) (readable, withheld []byte) {
	const reserved = 100
	for count := 0; len(entries) > 0; {
		e := firstEntry(entries)
		entries = entries[len(e.whole):]
		room := libraryElements - 2*reserved
		if bytes.HasPrefix(e.name, []byte("x-")) {
			room += reserved
		}
		if count < room && readableField(e.field, 0) {
			readable = append(readable, e.whole...)
			count++
		} else {
			withheld = append(withheld, e.whole...)
		}
	}
	return readable, withheld
}

// unpack undoes pack. A property that has been given a value meanwhile keeps that.
func (p *properties) unpack() (changed bool) {
	if !bytes.Contains(p.headers(), []byte(parcelHeader)) {
		return false
	}
	var parcel properties
	var headers []byte
	for entries := p.headers(); len(entries) > 0; {
		e := firstEntry(entries)
		entries = entries[len(e.whole):]
		if string(e.name) == parcelHeader {
			parcel, _ = parseProperties(e.field[1+4:]) // after its type and length
		} else {
			headers = append(headers, e.whole...)
		}
	}
	headers = append(headers, parcel.headers()...)
	p[headersProperty] = nil
	if len(headers) > 0 {
		p[headersProperty] = withLength(headers)
	}
	for i := range p {
		if p[i] == nil {
			p[i] = parcel[i]
		}
	}
	return true
}

// entry is a name and a field of a table. A field is a type's letter and a value.
type entry struct{ whole, name, field []byte }

// firstEntry takes all the bytes, and gives no field, if it cannot tell where the entry ends.
func firstEntry(entries []byte) entry {
	nameEnd := prefixedSize(entries, 1)
	if nameEnd >= len(entries) {
		return entry{whole: entries}
	}
	field := firstField(entries[nameEnd:])
	if field == nil {
		return entry{whole: entries}
	}
	return entry{entries[:nameEnd+len(field)], entries[1:nameEnd], field}
}

// firstField is nil for a type that the library does not know, and for a field that is cut short.
func firstField(fields []byte) []byte {
	var size int
	switch fields[0] {
	case 'V':
	case 't', 'b', 'B':
		size = 1
	case 's', 'u':
		size = 2
	case 'I', 'i', 'f':
		size = 4
	case 'D':
		size = 5
	case 'l', 'd', 'T':
		size = 8
	case 'S', 'x', 'A', 'F':
		size = prefixedSize(fields[1:], 4)
	default:
		return nil
	}
	if size >= len(fields) {
		return nil
	}
	return fields[:1+size]
}

func readableField(field []byte, depth int) bool {
	if field == nil {
		return false
	}
	if field[0] == 'A' || field[0] == 'F' {
		return readableContainer(field[1+4:], field[0] == 'F', depth+1)
	}
	return true
}

// readableContainer leaves room for one more element, which the parcel may need.
func readableContainer(content []byte, isTable bool, depth int) bool {
	if depth > libraryDepth {
		return false
	}
	for count := 1; len(content) > 0; count++ {
		var e entry
		if isTable {
			e = firstEntry(content)
		} else {
			e.field = firstField(content)
			e.whole = e.field
		}
		if count >= libraryElements || !readableField(e.field, depth) {
			return false
		}
		content = content[len(e.whole):]
	}
	return true
}

// Unwrap parts a delivery's headers from the encoded properties that the library was not shown, which are nil if there are none.
func Unwrap(delivered amqp.Table) (headers amqp.Table, withheld []byte) {
	withheld, packed := delivered[parcelHeader].([]byte)
	if !packed {
		return delivered, nil
	}
	headers = maps.Clone(delivered)
	delete(headers, parcelHeader)
	return headers, withheld
}

// Wrap undoes [Unwrap], also in another process. It is false if those bytes cannot have come from there.
func Wrap(m *amqp.Publishing, withheld []byte) bool {
	if _, wellFormed := parseProperties(withheld); !wellFormed {
		return false
	}
	if m.Headers == nil {
		m.Headers = amqp.Table{}
	}
	m.Headers[parcelHeader] = withheld
	return true
}

// ShownHeaders returns a delivery's headers for showing or matching, not for publishing.
// One that the library cannot decode has its AMQP encoding as its value.
func ShownHeaders(delivered amqp.Table) amqp.Table {
	shown, encoded := Unwrap(delivered)
	if encoded == nil {
		return shown
	}
	parcel, _ := parseProperties(encoded)
	for entries := parcel.headers(); len(entries) > 0; {
		e := firstEntry(entries)
		entries = entries[len(e.whole):]
		shown[string(e.name)] = e.field
	}
	return shown
}

// PropertiesSize is the payload of the one frame that a message's properties and headers must fit in.
func PropertiesSize(m *amqp.Publishing) int {
	size := propertiesAt - payloadAt + 2
	for _, text := range []string{m.ContentType, m.ContentEncoding, m.CorrelationId, m.ReplyTo, m.Expiration, m.MessageId, m.Type, m.UserId, m.AppId} {
		if text != "" {
			size += 1 + len(text)
		}
	}
	size += int(min(m.DeliveryMode, 1) + min(m.Priority, 1))
	if !m.Timestamp.IsZero() {
		size += 8
	}
	if len(m.Headers) > 0 {
		size += valueSize(m.Headers)
	}
	if encoded, packed := m.Headers[parcelHeader].([]byte); packed {
		parcel, _ := parseProperties(encoded)
		size -= entrySize(parcelHeader, encoded)
		size += len(parcel.headers())
		parcel[headersProperty] = nil
		size += len(slices.Concat(parcel[:]...))
	}
	return size
}

func entrySize(name string, value any) int { return 1 + len(name) + 1 + valueSize(value) }

func valueSize(value any) int {
	size := 4
	switch value := value.(type) {
	case nil:
		return 0
	case string:
		return size + len(value)
	case []byte:
		return size + len(value)
	case int:
		return 4
	case time.Time:
		return 8
	case amqp.Table:
		for name, field := range value {
			size += entrySize(name, field)
		}
		return size
	case []any:
		for _, item := range value {
			size += 1 + valueSize(item)
		}
		return size
	}
	return binary.Size(value)
}
