package verbatim

import (
	"bytes"
	"encoding/binary"
	"net"
	"slices"
	"sync/atomic"
)

// LibraryFrameSize is the frame size that amqp091-go must ask for, and is told that it got.
// The broker adds headers to a message, and then sends a frame over the size that it agreed to.
const LibraryFrameSize = 256 << 20

// The layout of an AMQP 0-9-1 frame: type, channel and payload size, then the payload and an end byte.
const (
	methodFrame, headerFrame = 1, 2
	payloadSizeAt, payloadAt = 3, 7
	// A header frame has the class, the weight and the body's size before the properties.
	propertiesAt = payloadAt + 12
	// connection.tune and tune-ok have the method and the most channels before the frame size.
	frameMaxAt = payloadAt + 6
)

var tune, tuneOK = []byte{0, 10, 0, 30}, []byte{0, 10, 0, 31}

// AMQP091 is a connection for amqp091-go. Properties and headers that the library would fail on or
// drop are delivered inside one more header, and return to their places when that is published.
type AMQP091 struct {
	*conn
	frameMax atomic.Uint32
}

// NewAMQP091 wraps a socket on which nothing has been sent.
func NewAMQP091(socket net.Conn) *AMQP091 {
	c := &AMQP091{}
	c.conn = newConn(socket, c)
	return c
}

// FrameSize is the largest frame that the broker takes. It is known after the handshake.
func (c *AMQP091) FrameSize() int { return int(c.frameMax.Load()) }

func (*AMQP091) frameSize(start []byte) int {
	return payloadAt + int(binary.BigEndian.Uint32(start[payloadSizeAt:])) + 1
}

func isMethod(frame, method []byte) bool {
	return frame[0] == methodFrame && len(frame) > frameMaxAt+4 && bytes.HasPrefix(frame[payloadAt:], method)
}

func (c *AMQP091) received(frame []byte) []byte {
	if isMethod(frame, tune) {
		offered := binary.BigEndian.Uint32(frame[frameMaxAt:])
		if offered == 0 || offered > LibraryFrameSize { // 0 means no limit
			offered = LibraryFrameSize
		}
		c.frameMax.Store(offered)
		binary.BigEndian.PutUint32(frame[frameMaxAt:], LibraryFrameSize)
		return frame
	}
	return rewriteProperties(frame, (*properties).pack)
}

func (c *AMQP091) sending(frame []byte) []byte {
	if isMethod(frame, tuneOK) {
		binary.BigEndian.PutUint32(frame[frameMaxAt:], c.frameMax.Load())
		return frame
	}
	return rewriteProperties(frame, (*properties).unpack)
}

// rewriteProperties leaves alone any other frame, and one that is malformed.
func rewriteProperties(frame []byte, change func(*properties) (changed bool)) []byte {
	if frame[0] != headerFrame || len(frame) <= propertiesAt {
		return frame
	}
	end := len(frame) - 1
	p, wellFormed := parseProperties(frame[propertiesAt:end])
	if !wellFormed || !change(&p) {
		return frame
	}
	changed := slices.Concat(frame[:propertiesAt], p.encode(), frame[end:])
	binary.BigEndian.PutUint32(changed[payloadSizeAt:], uint32(len(changed)-payloadAt-1))
	return changed
}
