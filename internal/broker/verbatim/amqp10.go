package verbatim

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
)

// The descriptors of AMQP 1.0, as both RabbitMQ and go-amqp write them.
var transferDescriptor = descriptor(0x14)

func descriptor(code byte) []byte { return []byte{described, smallULong, code} }

// enveloper shows go-amqp the payload of each transfer as a data section. So the data of a received
// message is the whole encoded message, and the one data section of a sent message must be too.
type enveloper struct {
	// unsent counts the bytes of the current message that are still to come in later frames.
	unsent int
}

// NewAMQP10 wraps a socket for go-amqp, on which messages must be sent one after another.
// They go in and come out as a [Message10].
func NewAMQP10(socket net.Conn) net.Conn { return newConn(socket, &enveloper{}) }

func (*enveloper) frameSize(start []byte) int { return int(binary.BigEndian.Uint32(start)) }

// transferPayload is empty for any other frame.
func transferPayload(frame []byte) []byte {
	const dataOffsetAt = 4
	body := frame[min(len(frame), 4*int(frame[dataOffsetAt])):]
	if !bytes.HasPrefix(body, transferDescriptor) {
		return nil
	}
	return body[len(firstValue(body)):]
}

func withPayload(frame, old []byte, payload ...[]byte) []byte {
	changed := slices.Concat(frame[:len(frame)-len(old)], slices.Concat(payload...))
	binary.BigEndian.PutUint32(changed, uint32(len(changed)))
	return changed
}

func (*enveloper) received(frame []byte) []byte {
	payload := transferPayload(frame)
	if len(payload) == 0 {
		return frame
	}
	length := binary.BigEndian.AppendUint32([]byte{binary32}, uint32(len(payload)))
	return withPayload(frame, payload, descriptor(dataSection), length, payload)
}

func (e *enveloper) sending(frame []byte) []byte {
	payload := transferPayload(frame)
	if len(payload) == 0 {
		return frame
	}
	if e.unsent > 0 {
		e.unsent -= len(payload)
		return frame
	}
	data := payload[len(descriptor(dataSection)):]
	width := lengthWidth(data[0])
	content := data[1+width:]
	e.unsent = prefixedSize(data[1:], width) - width - len(content)
	return withPayload(frame, payload, content)
}
