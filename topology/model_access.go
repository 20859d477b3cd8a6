package topology

import "strings"

// User is an account in the broker's own database.
type User struct {
	Declaration
	Name string
	Tags []string
	// With neither Password nor PasswordHash, the user keeps the password that it has.
	Password Secret
	// PasswordHash is as the broker stores it. An empty one leaves the user without a password.
	PasswordHash     *string `json:"-"`
	HashingAlgorithm string
	// External marks someone else's user, which is never created, changed or deleted.
	External bool
}

// Permission is what a user may do in a vhost. Each pattern is matched against the names of exchanges
// and queues, and an empty one allows nothing.
type Permission struct {
	Declaration
	User                   string
	Configure, Write, Read string
}

// TopicPermission limits the keys that a user may publish with (Write) and bind with (Read) on one topic exchange.
type TopicPermission struct {
	Declaration
	User, Exchange string
	Write, Read    string
}

// ID names the topic permission in its vhost, as in "billing/events".
func (p *TopicPermission) ID() string { return ofUser(p.User, p.Exchange) }

// Limit is one limit of a vhost or of a user.
type Limit struct {
	Declaration
	// User is empty for a limit of the vhost.
	User string
	// Name is the broker's, such as max-connections.
	Name string
	// Value is negative for no limit.
	Value int64
}

// ID names the limit, as in "max-queues" or "billing/max-connections".
func (l *Limit) ID() string {
	if l.User == "" {
		return l.Name
	}
	return ofUser(l.User, l.Name)
}

var withoutSlashes = strings.NewReplacer("%", "%25", "/", "%2F")

func ofUser(user, name string) string { return withoutSlashes.Replace(user) + "/" + name }
