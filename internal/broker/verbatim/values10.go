package verbatim

import (
	"encoding/binary"
	"slices"
)

// The first byte of an encoded AMQP 1.0 value. Its upper half says how long the value is.
const (
	described                       = 0x00
	null, true0                     = 0x40, 0x41
	uint0, smallUint, uint4         = 0x43, 0x52, 0x70
	uLong0, smallULong, uLong8      = 0x44, 0x53, 0x80
	smallLong, long8                = 0x55, 0x81
	char, timestamp, uuid           = 0x73, 0x83, 0x98
	decimal4, decimal8, decimal16   = 0x74, 0x84, 0x94
	binary8, string8, symbol8       = 0xa0, 0xa1, 0xa3
	binary32, string32, symbol32    = 0xb0, 0xb1, 0xb3
	list8, map8, list32, map32      = 0xc0, 0xc1, 0xd0, 0xd1
	array8, array32                 = 0xe0, 0xf0
	firstVariable, widerLengthFlags = binary8, 0x10
)

// value is one encoded AMQP 1.0 value. It is never empty.
type value []byte

var nullValue = value{null}

// lengthWidth is how many bytes hold the length, and the count, of a value that has those.
func lengthWidth(constructor byte) int {
	if constructor&widerLengthFlags != 0 {
		return 4
	}
	return 1
}

// firstValue takes all the bytes if the value is cut short.
func firstValue(encoded []byte) value {
	if len(encoded) == 0 {
		return nil
	}
	size := 1
	switch constructor := encoded[0]; {
	case constructor == described:
		size += len(firstValue(encoded[size:]))
		size += len(firstValue(encoded[size:]))
	case constructor >= firstVariable:
		size += prefixedSize(encoded[1:], lengthWidth(constructor))
	case constructor>>4 > null>>4:
		size += 1 << (constructor>>4 - 5)
	}
	return encoded[:min(size, len(encoded))]
}

func splitValues(encoded []byte) (values []value) {
	for len(encoded) > 0 {
		v := firstValue(encoded)
		values, encoded = append(values, v), encoded[len(v):]
	}
	return values
}

func (v value) is(constructors ...byte) bool { return slices.Contains(constructors, v[0]) }

func (v value) from(offset int) []byte { return v[min(offset, len(v)):] }

// items gives those of a list, the keys and values of a map by turns, or those of an array of
// lists, maps or strings.
func (v value) items() (items []value) {
	content := v.from(1 + 2*lengthWidth(v[0]))
	if v.is(list8, list32, map8, map32) {
		return splitValues(content)
	}
	if !v.is(array8, array32) || len(content) == 0 || content[0] < firstVariable {
		return nil
	}
	// An array has one constructor for all its items.
	for constructor, rest := content[0], content[1:]; len(rest) > 0; {
		size := min(len(rest), prefixedSize(rest, lengthWidth(constructor)))
		items, rest = append(items, append(value{constructor}, rest[:size]...)), rest[size:]
	}
	return items
}

// text is "" for anything but a string, a symbol or binary.
func (v value) text() string {
	if !v.is(binary8, string8, symbol8, binary32, string32, symbol32) {
		return ""
	}
	return string(v.from(1 + lengthWidth(v[0])))
}

// number reads an unsigned integer, a long or a timestamp.
func (v value) number() (n int64, isNumber bool) {
	if !v.is(uint0, smallUint, uint4, uLong0, smallULong, uLong8, smallLong, long8, timestamp) {
		return 0, false
	}
	for _, b := range v[1:] {
		n = n<<8 | int64(b)
	}
	if v.is(smallLong) {
		n = int64(int8(n))
	}
	return n, true
}

func textValue(constructor byte, text string) value {
	return append(value{constructor}, withLength([]byte(text))...)
}

// compoundValue makes a list32 or a map32.
func compoundValue(constructor byte, items []value) value {
	count := binary.BigEndian.AppendUint32(nil, uint32(len(items)))
	return append(value{constructor}, withLength(append(count, slices.Concat(items...)...))...)
}
