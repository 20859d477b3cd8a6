package broker

import (
	"crypto/rand"
	"net"
	"sync"
)

// socketProperty is the client property by which the broker's statistics tell our connections apart.
const socketProperty = "rmqtopo_socket"

// sockets are our open AMQP connections.
type sockets struct {
	mutex sync.Mutex
	open  map[*socket]bool
}

func newSockets() *sockets { return &sockets{open: map[*socket]bool{}} }

type socket struct {
	net.Conn
	among     *sockets
	vhost, id string
	// name is the broker's for it, once [Writer.OwnConnections] has found that out.
	name string
}

func (s *sockets) add(connection net.Conn, vhost string) *socket {
	added := &socket{Conn: connection, among: s, vhost: vhost, id: rand.Text()}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.open[added] = true
	return added
}

func (s *socket) Close() error {
	s.among.mutex.Lock()
	delete(s.among.open, s)
	s.among.mutex.Unlock()
	return s.Conn.Close()
}

// name gives each socket in the vhost that has no name yet the one that find returns for it, which may be "".
func (s *sockets) name(vhost string, find func(*socket) string) (names map[string]bool, complete bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	names = map[string]bool{}
	for open := range s.open {
		if open.vhost != vhost {
			continue
		}
		if open.name == "" {
			open.name = find(open)
		}
		names[open.name] = true
	}
	return names, !names[""]
}
