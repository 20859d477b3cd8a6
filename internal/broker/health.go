package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// AlarmError says that the broker blocks every publisher.
type AlarmError struct {
	// Alarms read like "memory on rabbit@host".
	Alarms []string
}

func (e *AlarmError) Error() string {
	return fmt.Sprintf("the broker has an alarm (%s) and takes no messages until it is cleared", display.Text(strings.Join(e.Alarms, ", ")))
}

// CheckAlarms returns an [AlarmError] if any node has a memory or disk alarm.
func (r *Reader) CheckAlarms(ctx context.Context) error {
	return Retry(ctx, func() error {
		_, err := r.client.once(ctx, &request{send: func(api *rabbithole.Client) error { return sent(api.HealthCheckAlarms()) }})
		status, ok := errors.AsType[*StatusError](err)
		if !ok {
			return err
		}
		var reply struct {
			Alarms []struct{ Node, Resource string }
		}
		if json.Unmarshal(status.body, &reply) != nil || len(reply.Alarms) == 0 {
			// A proxy may keep health checks to itself. An alarm stalls messages and loses none.
			if status.Status < http.StatusInternalServerError {
				return nil
			}
			return fmt.Errorf("asking for alarms: %w", err)
		}
		alarm := &AlarmError{}
		for _, listed := range reply.Alarms {
			alarm.Alarms = append(alarm.Alarms, listed.Resource+" on "+listed.Node)
		}
		return alarm
	})
}

type wireConnection struct {
	Protocol string `json:"protocol"`
}

func (wireConnection) complete() bool { return true }

// NamesAMQP10 reports whether a connection's protocol is AMQP 1.0, over any transport.
func NamesAMQP10(protocol string) bool { return strings.Contains(protocol, "AMQP 1") }

// OtherProtocols names those besides AMQP 0-9-1 that the vhost's clients speak, such as "AMQP 1-0".
// It is a hint: the list is seconds old, needs statistics, and shows other users' connections
// only to the monitoring tag.
func (r *Reader) OtherProtocols(ctx context.Context, vhost string) ([]string, error) {
	listed, err := getList[wireConnection](ctx, r.client, &request{
		vhost: vhost, query: map[string][]string{"columns": {"protocol"}},
		send: func(api *rabbithole.Client) error { return sent(api.ListVhostConnections(vhost)) },
	})
	if err != nil && !lacksStatistics(err) {
		return nil, fmt.Errorf("listing the connections of vhost %q: %w", vhost, err)
	}
	var protocols []string
	for _, connection := range listed {
		if p := connection.Protocol; NamesAMQP10(p) || strings.Contains(p, "MQTT") {
			protocols = append(protocols, p)
		}
	}
	slices.Sort(protocols)
	return slices.Compact(protocols), nil
}
