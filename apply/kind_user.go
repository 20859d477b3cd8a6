package apply

import (
	"context"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/password"
	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
	"github.com/rmqtopo/rmqtopo/topology"
)

var userKind = &kind{
	name: topology.KindUser, onDifference: Update, deletable: true, tag: facts.Administrator,
	models: &modelList[topology.User]{
		list:           func(v *topology.Vhost) *[]*topology.User { return &v.Users },
		name:           func(u *topology.User) string { return u.Name },
		owner:          func(u *topology.User) string { return u.Name },
		declaration:    func(u *topology.User) *topology.Declaration { return &u.Declaration },
		toObject:       func(u *topology.User, _ site) *Object { return userObject(u.Tags, shownPassword(u)) },
		toObjectBeside: userObjectBeside,
		toModel:        (*Object).user,
		external:       func(u *topology.User) bool { return u.External },
	},
	complete: func(o *Object) bool { return o.Tags != nil },
	writer:   userWriter{},
}

const (
	passwordEntry = "password"
	noPassword    = "(none)"
	// oldSecret stands for one that differs from the secret that is wanted.
	oldSecret = "(old secret)"
)

// userObject takes "" for a password that is left as it is.
func userObject(tags []string, shownPassword string) *Object {
	object := &Object{Tags: storedTags(tags)}
	if shownPassword != "" {
		object.Value = topology.Table{passwordEntry: shownPassword}
	}
	return object
}

func shownPassword(user *topology.User) string {
	switch {
	case user.Password.IsSet():
		return user.Password.String()
	case user.PasswordHash == nil:
		return ""
	case *user.PasswordHash == "":
		return noPassword
	}
	return secrets.Mask
}

func userObjectBeside(present, wanted *topology.User, _ site) *Object {
	shown := shownPassword(present)
	switch {
	case hasPasswordOf(present, wanted):
		shown = shownPassword(wanted)
	case shown == secrets.Mask:
		shown = oldSecret
	}
	return userObject(present.Tags, shown)
}

// hasPasswordOf is also true if the wanted user states none.
func hasPasswordOf(present, wanted *topology.User) bool {
	matches := func(plain, hashed *topology.User) bool {
		return plain.Password.Text != "" && password.Matches(plain.Password.Text, valueOf(hashed.PasswordHash), hashed.HashingAlgorithm)
	}
	switch {
	case shownPassword(wanted) == "":
		return true
	case present.PasswordHash != nil && wanted.PasswordHash != nil:
		sameAlgorithm := *wanted.PasswordHash == "" || present.HashingAlgorithm == wanted.HashingAlgorithm
		return *present.PasswordHash == *wanted.PasswordHash && sameAlgorithm
	case present.Password.IsSet() && wanted.Password.IsSet():
		return present.Password.Text == wanted.Password.Text && present.Password.String() == wanted.Password.String()
	}
	return matches(wanted, present) || matches(present, wanted)
}

// user has no password that is a secret.
func (o *Object) user(name string) *topology.User {
	user := &topology.User{Name: name, Tags: o.Tags}
	if o.Value[passwordEntry] == noPassword {
		user.PasswordHash = new("")
	}
	return user
}

// changesPassword takes a change of a user.
func (c *Change) changesPassword() bool {
	return c.Action == Update && c.Before.Value[passwordEntry] != c.After.Value[passwordEntry]
}

type userWriter struct{}

func (userWriter) phase(_ *schedule, c *Change) phase {
	if c.Action == Delete {
		return phaseDeleteUsers
	}
	return phaseCluster
}

func (userWriter) put(ctx context.Context, s *session, v *vhostPlan, c *Change) error {
	return s.writer.PutUser(ctx, valueIn[topology.User](v.desired.models[c.ref()]))
}

func (userWriter) remove(ctx context.Context, s *session, _ *vhostPlan, c *Change) error {
	return s.writer.DeleteUser(ctx, c.Name)
}
