// Package verbatim lets messages pass through the AMQP client libraries unchanged.
//
// The libraries decode every message and encode it again. That drops zero values, changes some
// types, and fails on valid messages that are large or deeply nested. So a connection is wrapped,
// and the wrapper hands the library such parts as opaque bytes, which it unpacks on the way out.
package verbatim

import (
	"bufio"
	"bytes"
	"io"
	"net"
)

// shortestFrame is enough to tell a frame's size in either protocol. It is also the size of the
// protocol header that opens a connection.
const shortestFrame = 8

// protocol rewrites whole frames. It may change the frame that it is given.
type protocol interface {
	frameSize(start []byte) int
	received(frame []byte) []byte
	sending(frame []byte) []byte
}

// conn passes each frame, in both directions, through a protocol.
type conn struct {
	net.Conn
	protocol protocol

	socket *bufio.Reader
	frame  bytes.Buffer
	// unread is the rest of the rewritten frame that the library is reading.
	unread []byte

	// unsent is the start of a frame that the library has not finished writing.
	unsent, rewritten []byte
}

func newConn(socket net.Conn, p protocol) *conn {
	return &conn{Conn: socket, protocol: p, socket: bufio.NewReaderSize(socket, 64<<10)}
}

func isProtocolHeader(start []byte) bool { return bytes.HasPrefix(start, []byte("AMQP")) }

func (c *conn) sizeOf(start []byte) int {
	if isProtocolHeader(start) {
		return shortestFrame
	}
	return max(shortestFrame, c.protocol.frameSize(start))
}

func (c *conn) Read(into []byte) (int, error) {
	if len(c.unread) == 0 {
		if err := c.readFrame(); err != nil {
			return 0, err
		}
	}
	count := copy(into, c.unread)
	c.unread = c.unread[count:]
	return count, nil
}

func (c *conn) readFrame() error {
	start, err := c.socket.Peek(shortestFrame)
	if err != nil {
		return err
	}
	// The buffer grows only as bytes arrive, since a server of another kind can state any size.
	c.frame.Reset()
	if _, err := io.CopyN(&c.frame, c.socket, int64(c.sizeOf(start))); err != nil {
		return err
	}
	c.unread = c.frame.Bytes()
	if !isProtocolHeader(c.unread) {
		c.unread = c.protocol.received(c.unread)
	}
	return nil
}

func (c *conn) Write(written []byte) (int, error) {
	c.unsent = append(c.unsent, written...)
	c.rewritten = c.rewritten[:0]
	rest := c.unsent
	for len(rest) >= shortestFrame && len(rest) >= c.sizeOf(rest) {
		frame := rest[:c.sizeOf(rest)]
		rest = rest[len(frame):]
		if !isProtocolHeader(frame) {
			frame = c.protocol.sending(frame)
		}
		c.rewritten = append(c.rewritten, frame...)
	}
	if len(c.rewritten) == 0 {
		return len(written), nil
	}
	c.unsent = append(c.unsent[:0], rest...)
	if _, err := c.Conn.Write(c.rewritten); err != nil {
		return 0, err
	}
	return len(written), nil
}
