// Package access says what the broker lets a user do.
package access

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/pattern"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Operation is one of the three that a permission has a pattern for.
type Operation string

// The operations, spelt as their fields.
const (
	Configure Operation = "configure"
	Write     Operation = "write"
	Read      Operation = "read"
)

// Operations lists them all.
func Operations() []Operation { return []Operation{Configure, Write, Read} }

// PatternOf gives "" for a permission that is nil.
func PatternOf(permission *topology.Permission, operation Operation) string {
	if permission == nil {
		return ""
	}
	return map[Operation]string{Configure: permission.Configure, Write: permission.Write, Read: permission.Read}[operation]
}

// Compile prepares a permission's pattern. The broker reads an empty one as matching only the empty name.
func Compile(text string) *pattern.Pattern { return pattern.Compile(cmp.Or(text, "^$")) }

// Allows tries a permission's pattern on one name. It fails if the pattern cannot be matched offline.
func Allows(text, name string) (bool, error) {
	return Compile(text).Match(name, new(pattern.Allowance))
}

// ExchangeName is the name by which permissions know an exchange.
func ExchangeName(name string) string { return cmp.Or(name, facts.DefaultExchangeAlias) }

// PermissionOf returns nil if the user has none in the vhost.
func PermissionOf(vhost *topology.Vhost, user string) *topology.Permission {
	for _, permission := range vhost.Permissions {
		if permission.User == user {
			return permission
		}
	}
	return nil
}

// Users returns the users of the vhost and its peers, by name.
func Users(vhost *topology.Resolved) map[string]*topology.User {
	users := map[string]*topology.User{}
	for _, peer := range vhost.Peers() {
		for _, user := range peer.Vhost.Users {
			users[user.Name] = user
		}
	}
	return users
}

// Denial is why the broker refuses a publish.
type Denial struct {
	// Reason is a sentence without its full stop.
	Reason string
	// Permission is nil if the user has none in the vhost. Topic is set if it is the key that is refused.
	Permission *topology.Permission
	Topic      *topology.TopicPermission
}

// CheckPublish returns nil if the message's user may publish it. Only the exchange that it is published
// to is checked, whatever follows from there. It fails if a pattern cannot be matched offline.
func CheckPublish(vhost *topology.Resolved, m topology.Message) (*Denial, error) {
	user, exchange := display.Object(topology.KindUser, m.User), ExchangeName(m.Exchange)
	permission := PermissionOf(vhost.Vhost, m.User)
	if permission == nil {
		return &Denial{Reason: fmt.Sprintf("%s has no permissions in vhost %s", user, display.Name(vhost.Vhost.Name))}, nil
	}
	switch allowed, err := Allows(permission.Write, exchange); {
	case err != nil:
		return nil, err
	case !allowed:
		return &Denial{Permission: permission, Reason: fmt.Sprintf("%s may write to %s, which does not match %s", user, Describe(permission.Write), display.Name(exchange))}, nil
	}
	topic := topicPermissionFor(vhost, m)
	if topic == nil {
		return nil, nil
	}
	for _, key := range checkedKeys(m, vhost.Version) {
		switch allowed, err := Allows(Expanded(topic.Write, m.User, vhost), key); {
		case err != nil:
			return nil, err
		case !allowed:
			return &Denial{Permission: permission, Topic: topic, Reason: fmt.Sprintf("the topic permission of %s on %s is %s, which does not match key %s",
				user, display.Name(exchange), Describe(topic.Write), display.Name(key))}, nil
		}
	}
	return nil, nil
}

// Describe quotes a pattern as it is written.
func Describe(text string) string { return "'" + display.Text(text) + "'" }

func topicPermissionFor(vhost *topology.Resolved, m topology.Message) *topology.TopicPermission {
	if exchange := vhost.Exchange(m.Exchange); exchange == nil || exchange.Type != topology.Topic {
		return nil
	}
	for _, topic := range vhost.Vhost.TopicPermissions {
		if topic.User == m.User && topic.Exchange == m.Exchange {
			return topic
		}
	}
	return nil
}

func checkedKeys(m topology.Message, version topology.Version) []string {
	if !facts.StrictTopicPermissions.In(version) {
		return []string{m.Key}
	}
	return append([]string{m.Key}, facts.ExtraKeys(m.Headers)...)
}

// Expanded fills in the variables that only a topic permission may have.
func Expanded(text, user string, vhost *topology.Resolved) string {
	name := vhost.Vhost.Name
	if facts.TopicVariablesQuoted.In(vhost.Version) {
		user, name = regexp.QuoteMeta(user), regexp.QuoteMeta(name)
	}
	return strings.NewReplacer("{username}", user, "{vhost}", name).Replace(text)
}

// Refusal is a declared publisher's message that its user may not publish.
type Refusal struct {
	*Denial
	// Pattern is the publisher's key, of which Message has one instance.
	Pattern string
	Message topology.Message
}

// CheckPublisher tries one key of each form that the publisher sends, and returns the first refusal, or nil.
func CheckPublisher(vhost *topology.Resolved, publisher *topology.Publisher) (*Refusal, error) {
	for _, key := range publisher.Keys {
		m := topology.Message{Exchange: publisher.Exchange, Key: facts.InstanceOf(key), Headers: publisher.Headers, User: publisher.User}
		switch denial, err := CheckPublish(vhost, m); {
		case err != nil:
			return nil, err
		case denial != nil:
			return &Refusal{denial, key, m}, nil
		}
	}
	return nil, nil
}
