//nolint:bodyclose // rabbit-hole returns a placeholder; the transport closes the real body
package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"

	"github.com/rmqtopo/rmqtopo/internal/facts/access"
	"github.com/rmqtopo/rmqtopo/internal/facts/password"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Accounts are the broker's own users, and what each may do. Every list is sorted.
type Accounts struct {
	Users []*topology.User
	// Limits are by user, and Permissions and TopicPermissions by vhost.
	Limits           map[string][]*topology.Limit
	Permissions      map[string][]*topology.Permission
	TopicPermissions map[string][]*topology.TopicPermission
}

// User returns nil if there is none of that name.
func (a *Accounts) User(name string) *topology.User {
	i, found := slices.BinarySearchFunc(a.Users, name, func(u *topology.User, name string) int { return cmp.Compare(u.Name, name) })
	if !found {
		return nil
	}
	return a.Users[i]
}

// VhostsOf returns the sorted names of those in which the user has a permission.
func (a *Accounts) VhostsOf(user string) (vhosts []string) {
	for vhost, permissions := range a.Permissions {
		if slices.ContainsFunc(permissions, func(p *topology.Permission) bool { return p.User == user }) {
			vhosts = append(vhosts, vhost)
		}
	}
	slices.Sort(vhosts)
	return vhosts
}

type wireAccount struct {
	Name      string    `json:"name"`
	Tags      []string  `json:"tags"`
	Hash      *string   `json:"password_hash"`
	Algorithm string    `json:"hashing_algorithm"`
	Limits    wireTable `json:"limits"`
}

func (w wireAccount) complete() bool { return w.Name != "" && w.Tags != nil }

// wireGrant is a permission or a topic permission.
type wireGrant struct {
	User, Vhost, Exchange string
	Configure             string
	Write, Read           *string
}

func (w wireGrant) complete() bool { return w.User != "" && w.Write != nil && w.Read != nil }

func compareGrants(a, b wireGrant) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Exchange, b.Exchange))
}

// Accounts takes the administrator tag.
func (r *Reader) Accounts(ctx context.Context) (*Accounts, error) {
	users, usersErr := getList[wireAccount](ctx, r.client, &request{send: func(api *rabbithole.Client) error { return sent(api.ListUsers()) }})
	grants, grantsErr := getList[wireGrant](ctx, r.client, &request{send: func(api *rabbithole.Client) error { return sent(api.ListPermissions()) }})
	topics, topicsErr := getList[wireGrant](ctx, r.client, &request{send: func(api *rabbithole.Client) error { return sent(api.ListTopicPermissions()) }})
	if err := cmp.Or(usersErr, grantsErr, topicsErr); err != nil {
		return nil, fmt.Errorf("listing users and permissions: %w", err)
	}
	a := &Accounts{Limits: map[string][]*topology.Limit{}, Permissions: map[string][]*topology.Permission{}, TopicPermissions: map[string][]*topology.TopicPermission{}}
	slices.SortFunc(users, func(a, b wireAccount) int { return cmp.Compare(a.Name, b.Name) })
	for _, u := range users {
		a.Users = append(a.Users, &topology.User{Name: u.Name, Tags: u.Tags, PasswordHash: cmp.Or(u.Hash, new("")), HashingAlgorithm: u.Algorithm})
		a.Limits[u.Name] = limitsIn(u.Limits.table, u.Name)
	}
	for _, g := range slices.SortedFunc(slices.Values(grants), compareGrants) {
		a.Permissions[g.Vhost] = append(a.Permissions[g.Vhost], &topology.Permission{User: g.User, Configure: g.Configure, Write: *g.Write, Read: *g.Read})
	}
	for _, g := range slices.SortedFunc(slices.Values(topics), compareGrants) {
		a.TopicPermissions[g.Vhost] = append(a.TopicPermissions[g.Vhost], &topology.TopicPermission{User: g.User, Exchange: g.Exchange, Write: *g.Write, Read: *g.Read})
	}
	return a, nil
}

// PutUser creates or updates a user. One that states no password keeps the one that it has.
func (w *Writer) PutUser(ctx context.Context, user *topology.User) error {
	body := fields{"tags": strings.Join(user.Tags, ",")}
	written := *user
	if user.Password.Text == "" && user.PasswordHash == nil {
		// The broker erases a password that a PUT leaves out.
		present, err := getOne[wireAccount](ctx, w.client, &request{send: func(api *rabbithole.Client) error { return sent(api.GetUser(user.Name)) }})
		if unlessMissing(err) != nil {
			return fmt.Errorf("reading the password that it is to keep: %w", err)
		}
		written.PasswordHash, written.HashingAlgorithm = cmp.Or(present.Hash, new("")), present.Algorithm
	}
	if user.Password.Text != "" {
		// The broker hashes it, so that its own algorithm and its rules for passwords apply.
		body["password"] = user.Password.Text
	} else {
		body["password_hash"], body["hashing_algorithm"] = *written.PasswordHash, cmp.Or(written.HashingAlgorithm, password.DefaultAlgorithm)
	}
	return w.write(ctx, &request{
		body: body, secrets: secrets.In(&topology.Vhost{Users: []*topology.User{&written}}),
		send: func(api *rabbithole.Client) error { return sent(api.PutUser(user.Name, rabbithole.UserSettings{})) },
	})
}

// DeleteUser closes its connections, and takes its permissions and limits along.
func (w *Writer) DeleteUser(ctx context.Context, name string) error {
	return unlessMissing(w.write(ctx, &request{send: func(api *rabbithole.Client) error { return sent(api.DeleteUser(name)) }}))
}

// PutPermission creates or overwrites a user's permission in a vhost.
func (w *Writer) PutPermission(ctx context.Context, vhost string, p *topology.Permission) error {
	return w.write(ctx, &request{
		vhost: vhost, body: fields{string(access.Configure): p.Configure, string(access.Write): p.Write, string(access.Read): p.Read},
		send: func(api *rabbithole.Client) error {
			return sent(api.UpdatePermissionsIn(vhost, p.User, rabbithole.Permissions{}))
		},
	})
}

// DeletePermission leaves the user's topic permissions.
func (w *Writer) DeletePermission(ctx context.Context, vhost, user string) error {
	return unlessMissing(w.write(ctx, &request{vhost: vhost, send: func(api *rabbithole.Client) error { return sent(api.ClearPermissionsIn(vhost, user)) }}))
}

// PutTopicPermission creates or overwrites the entry for one exchange.
func (w *Writer) PutTopicPermission(ctx context.Context, vhost string, p *topology.TopicPermission) error {
	return w.write(ctx, &request{
		vhost: vhost, body: fields{"exchange": p.Exchange, string(access.Write): p.Write, string(access.Read): p.Read},
		send: func(api *rabbithole.Client) error {
			return sent(api.UpdateTopicPermissionsIn(vhost, p.User, rabbithole.TopicPermissions{}))
		},
	})
}

// DeleteTopicPermission deletes the entry for one exchange.
func (w *Writer) DeleteTopicPermission(ctx context.Context, vhost string, p *topology.TopicPermission) error {
	if p.Exchange == "" {
		return errors.New("the broker takes a request for the exchange without a name to mean all of the user's topic permissions")
	}
	return unlessMissing(w.write(ctx, &request{vhost: vhost, send: func(api *rabbithole.Client) error {
		return sent(api.DeleteTopicPermissionsIn(vhost, p.User, p.Exchange))
	}}))
}
