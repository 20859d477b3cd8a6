package verbatim

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	amqp "github.com/rabbitmq/amqp091-go"
)

func headerEntry(name string, field ...byte) []byte {
	return slices.Concat([]byte{byte(len(name))}, []byte(name), field)
}

func container(kind byte, content []byte) []byte { return append([]byte{kind}, withLength(content)...) }

func nestedTables(depth int) []byte {
	field := []byte{'V'}
	for range depth {
		field = container('F', headerEntry("in", field...))
	}
	return field
}

func withHeaders(entries ...[]byte) properties {
	return properties{headersProperty: withLength(slices.Concat(entries...))}
}

func TestWhatIsPackedComesBack(t *testing.T) {
	plain := headerEntry("plain", 't', 1)
	for name, c := range map[string]struct {
		properties
		packed bool
	}{
		"ordinary":            {withHeaders(plain), false},
		"as deep as it reads": {withHeaders(headerEntry("deep", nestedTables(libraryDepth)...)), false},
		"deeper":              {withHeaders(plain, headerEntry("deep", nestedTables(libraryDepth+1)...)), true},
		"long array":          {withHeaders(plain, headerEntry("long", container('A', bytes.Repeat([]byte{'V'}, 9000))...)), true},
		"many headers":        {withHeaders(bytes.Repeat(plain, 9000)), true},
		"unknown type":        {withHeaders(plain, headerEntry("odd", 'L', 0, 0, 0, 0, 0, 0, 0, 1)), true},
		"empty headers":       {withHeaders(), true},
		"priority 0":          {properties{priorityProperty: {0}}, true},
		"cluster id":          {properties{clusterIDProperty: {1, 'c'}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			p := c.properties
			if packed := p.pack(); packed != c.packed || !readableContainer(p.headers(), true, 0) {
				t.Fatalf("packed: %t, readable: %t", packed, readableContainer(p.headers(), true, 0))
			}
			// The library publishes neither of these.
			p[priorityProperty], p[clusterIDProperty] = nil, nil
			p.unpack()
			if !bytes.Equal(p.encode(), c.encode()) {
				t.Errorf("got %.100x, want %.100x", p.encode(), c.encode())
			}
		})
	}
}

func TestPropertiesSize(t *testing.T) {
	m := &amqp.Publishing{MessageId: "id", DeliveryMode: 2, Headers: amqp.Table{"a": []any{int16(1), "xy", nil}}}
	const fixed, id, mode, table = 14, 3, 1, 4 + 2 + 1 + 4 + 3 + 7 + 1
	if got := PropertiesSize(m); got != fixed+id+mode+table {
		t.Errorf("got %d", got)
	}
}

func encoded(t *testing.T, change func(*amqp10.Message)) []byte {
	t.Helper()
	m := amqp10.NewMessage([]byte("body"))
	m.Properties = &amqp10.MessageProperties{MessageID: "id", UserID: []byte("someone")}
	change(m)
	raw, err := m.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func withProperty(value any) func(*amqp10.Message) {
	return func(m *amqp10.Message) { m.ApplicationProperties = map[string]any{"p": value} }
}

// A message from AMQP 0-9-1 that was taken for native would lose its nested headers.
func TestOnlyWhatNoConversionMakesIsNative(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*amqp10.Message)
		native bool
	}{
		"converted numbers": {withProperty(int64(-1)), false},
		"converted bytes":   {withProperty([]byte{0xff}), false},
		"converted id":      {func(m *amqp10.Message) { m.Properties.MessageID = amqp10.UUID{1} }, false},
		"converted reply":   {func(m *amqp10.Message) { m.Properties.ReplyTo = new("/queues/q") }, false},
		"converted table":   {func(m *amqp10.Message) { m.Annotations = amqp10.Annotations{"x-t": map[string]any{"a": []any{"b"}}} }, false},
		"overflowed time":   {withProperty(time.UnixMilli(2899545342178040001)), false},
		"milliseconds":      {withProperty(time.UnixMilli(1700000000008)), true},
		"text for CC":       {func(m *amqp10.Message) { m.ApplicationProperties = map[string]any{"CC": "bob"} }, true},
		"subject":           {func(m *amqp10.Message) { m.Properties.Subject = new("") }, true},
		"numeric id":        {func(m *amqp10.Message) { m.Properties.MessageID = uint64(0) }, true},
		"uuid":              {withProperty(amqp10.UUID{}), true},
		"nested uuid":       {func(m *amqp10.Message) { m.Annotations = amqp10.Annotations{"x-t": []any{amqp10.UUID{}}} }, true},
		"long text":         {withProperty(strings.Repeat("x", 5000)), true},
		"two data sections": {func(m *amqp10.Message) { m.Data = append(m.Data, []byte("more")) }, true},
	} {
		if got := ParseMessage10([][]byte{encoded(t, c.change)}).Native(); got != c.native {
			t.Errorf("%s: native is %t", name, got)
		}
	}
}

func TestEncodeChangesOnlyWhatWasChanged(t *testing.T) {
	raw := encoded(t, func(m *amqp10.Message) {
		m.Annotations = amqp10.Annotations{"x-exchange": "x", "x-routing-key": "k", "x-gone": "g", "x-kept": int32(1)}
		m.ApplicationProperties = map[string]any{"symbol": amqp10.Symbol("s")}
	})
	m := ParseMessage10([][]byte{raw[:9], raw[9:]})
	d := m.Delivery()
	delete(d.Headers, "x-gone")
	d.Headers["x-new"] = int64(-2)
	changed := &amqp.Publishing{Headers: d.Headers, UserId: d.UserId, Expiration: "1500"}
	if d.Exchange != "x" || d.RoutingKey != "k" || !bytes.HasSuffix(raw, d.Body) || !bytes.HasSuffix(m.Encode(changed), d.Body) {
		t.Errorf("the bare message or its route changed: %+v", d)
	}
	changed.UserId = ""
	var got amqp10.Message
	if err := got.UnmarshalBinary(m.Encode(changed)); err != nil {
		t.Fatal(err)
	}
	if len(got.Annotations) != 2 || got.Annotations["x-kept"] != int32(1) || got.Annotations["x-new"] != int64(-2) ||
		got.Header.TTL.Milliseconds() != 1500 || got.Properties.UserID != nil || got.Properties.MessageID != "id" {
		t.Errorf("got %+v with %+v and %+v", got.Annotations, got.Header, got.Properties)
	}
}

// Publishers choose these bytes, so none may crash the program.
func FuzzMessages(f *testing.F) {
	f.Add(slices.Concat[[]byte](descriptor(annotationsSection), compoundValue(map32, []value{textValue(symbol32, deathsAnnotation), {array8, 3, 1, map8, 0}})))
	f.Add(append(binary.BigEndian.AppendUint16(nil, presenceFlag(headersProperty)), withLength(headerEntry("a", nestedTables(40)...))...))
	f.Fuzz(func(t *testing.T, raw []byte) {
		m := ParseMessage10([][]byte{raw})
		m.Native()
		d := m.Delivery()
		m.Encode(&amqp.Publishing{Headers: d.Headers})

		p, wellFormed := parseProperties(raw)
		size := len(p.encode())
		if wellFormed && p.pack() && p.unpack() && len(p.encode()) != size {
			t.Errorf("%d bytes became %d", size, len(p.encode()))
		}
	})
}
