//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Connection is one client's, of any protocol.
type Connection struct {
	// Name starts with the client's address, as the broker sees it.
	Name  string `json:"name"`
	User  string `json:"user"`
	Vhost string `json:"vhost"`
}

func (c Connection) complete() bool { return c.Name != "" }

// Connections lists those of the vhost. Only the monitoring tag is shown other users'. It asks without
// statistics, as the list with them lacks the connections of the last few seconds.
func (r *Reader) Connections(ctx context.Context, vhost string) ([]Connection, error) {
	listed, err := r.AllConnections(ctx)
	return slices.DeleteFunc(listed, func(c Connection) bool { return c.Vhost != vhost }), err
}

// AllConnections is [Reader.Connections] for every vhost.
func (r *Reader) AllConnections(ctx context.Context) ([]Connection, error) {
	listed, err := getList[Connection](ctx, r.client, &request{
		query: withoutStatistics(),
		send:  func(api *rabbithole.Client) error { return sent(api.ListConnections()) },
	})
	if err != nil {
		return nil, fmt.Errorf("listing connections: %w", err)
	}
	return listed, nil
}

// OtherConnections leaves out our own, but for those behind a proxy that [Writer.OwnConnections] has not looked for.
func (r *Reader) OtherConnections(ctx context.Context, vhost string) ([]Connection, error) {
	listed, err := r.Connections(ctx, vhost)
	own, _ := r.client.sockets.name(vhost, byAddress(listed))
	return slices.DeleteFunc(listed, func(c Connection) bool { return own[c.Name] }), err
}

func byAddress(listed []Connection) func(*socket) string {
	return func(s *socket) string {
		for _, connection := range listed {
			if strings.HasPrefix(connection.Name, s.LocalAddr().String()+" ") {
				return connection.Name
			}
		}
		return ""
	}
}

type wireConnectionProperties struct {
	Name       string    `json:"name"`
	Properties wireTable `json:"client_properties"`
}

func (wireConnectionProperties) complete() bool { return true }

var errOwnConnections = errors.New("rmqtopo cannot tell its own connections from the clients': the broker sees them come from " +
	"another address, and has no statistics of them; enable its metrics collector, or connect with no proxy or NAT in between")

// OwnConnections returns the broker's names for our open connections to the vhost. Behind a proxy
// that takes seconds for a new one, as only the statistics then tell it from others.
func (w *Writer) OwnConnections(ctx context.Context, vhost string) (map[string]bool, error) {
	for deadline := time.Now().Add(3 * StatisticsInterval); time.Now().Before(deadline); {
		listed, err := w.Connections(ctx, vhost)
		if err != nil {
			return nil, err
		}
		if own, complete := w.client.sockets.name(vhost, byAddress(listed)); complete {
			return own, nil
		}
		described, err := getList[wireConnectionProperties](ctx, w.client, &request{
			vhost: vhost, query: url.Values{"columns": {"name,client_properties"}},
			send: func(api *rabbithole.Client) error { return sent(api.ListVhostConnections(vhost)) },
		})
		if err != nil && !lacksStatistics(err) {
			return nil, fmt.Errorf("listing the connections of vhost %q: %w", vhost, err)
		}
		if own, complete := w.client.sockets.name(vhost, byProperty(described)); complete {
			return own, nil
		}
		if err := Pause(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
	return nil, errOwnConnections
}

func byProperty(described []wireConnectionProperties) func(*socket) string {
	return func(s *socket) string {
		for _, connection := range described {
			if connection.Properties.table[socketProperty] == s.id {
				return connection.Name
			}
		}
		return ""
	}
}

// CloseConnection returns once an AMQP 0-9-1 client's channels are gone. The connection stays
// listed for up to 30 s if the client does not answer. Other protocols are closed a moment later.
//
// Before 4.1, a cluster fails to look a connection up without its statistics, which lack those of
// the last few seconds. So closed is false for one that must be tried again if it is still listed.
func (w *Writer) CloseConnection(ctx context.Context, name, reason string) (closed bool, err error) {
	send := func(api *rabbithole.Client) error { return sent(api.CloseConnection(name)) }
	_, err = w.client.once(ctx, &request{tag: facts.Administrator, query: withoutStatistics(), reason: reason, send: send})
	if unlessMissing(err) == nil {
		return true, nil
	}
	err = w.write(ctx, &request{tag: facts.Administrator, reason: reason, send: send})
	return err == nil, unlessMissing(err)
}

// IsOwnConnection recognises one that this reader's writer has open, unless a proxy is in between.
func (r *Reader) IsOwnConnection(connection Connection) bool {
	own, _ := r.client.sockets.name(connection.Vhost, byAddress([]Connection{connection}))
	return own[connection.Name]
}
