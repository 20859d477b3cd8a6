package topology

import (
	"cmp"
	"fmt"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/rmqtopo/rmqtopo/internal/facts/password"
)

var userFormat = kindFormat{
	kind: KindUser, section: "users", read: byName((*documentReader).readUser), write: (*objectWriter).users,
	list: "users", readExported: (*definitionsReader).readExportedUser, export: inEachVhost((*exportedDefinitions).addUsers),
	asked: withAccess, refuse: (*refusalCheck).checkUsers,
}

const hashField = "password_hash"

var (
	userFields = slices.Concat([]string{"tags", hashField, "hashing_algorithm", "limits", "external"}, secretFields(passwordField), noteFields)
	// openUserFields hold no secret.
	openUserFields = slices.Concat([]string{"name", "tags", "hashing_algorithm", "limits", "external"}, secretFields(passwordField)[1:], noteFields)
)

func (d *documentReader) readUser(named entry) {
	d.hideAllBut(named.value, openUserFields)
	if named.value.Kind != yaml.MappingNode && !isNull(named.value) {
		d.hide(named.value)
	}
	settings := d.fields(named.value, "a user", userFields)
	user := &User{Name: named.name, External: d.isExternal(settings), Declaration: Declaration{Pos: d.pos(named.key)}}
	limits := d.readUserSettings(settings, user)
	if e, found := d.atMostOne(settings, append(secretFields(passwordField), hashField)...); found {
		d.readPassword(e, user)
	}
	if user.External && (user.Password.IsSet() || user.PasswordHash != nil || len(limits) > 0) {
		d.fail(named.key, fmt.Sprintf("user %q is external, so its password and its limits are its owner's to set", user.Name), "remove them, or `external`")
	}
	d.addUser(d.vhost, user, limits)
}

func (r *reader) readUserSettings(settings fields, user *User) (limits []*Limit) {
	for _, e := range settings.list {
		switch e.name {
		case "tags":
			user.Tags = r.tags(e)
		case "hashing_algorithm":
			user.HashingAlgorithm = r.name(e)
			user.mark(e.name, "", r.pos(e.value))
		case "limits":
			limits = r.readLimits(e, user.Name)
		default:
			r.readNote(e, &user.Declaration)
		}
	}
	return limits
}

// readPassword comes after the algorithm has been read.
func (r *reader) readPassword(e entry, user *User) {
	user.mark(passwordField, "", r.pos(e.key))
	secret := r.readSecret(e)
	if e.name != hashField && (secret.IsSet() || e.name != passwordField) {
		user.Password = secret
		return
	}
	// An empty password logs nobody in, just as an empty hash does not.
	user.PasswordHash = &secret.Text
	user.HashingAlgorithm = cmp.Or(user.HashingAlgorithm, password.AlgorithmOf(secret.Text))
}

// addUser lets a declaration replace an external stub, in whichever vhost that is.
func (l *loader) addUser(vhost *vhostBuilder, user *User, limits []*Limit) {
	if home := l.users[user.Name]; home != nil {
		i := slices.IndexFunc(home.Users, func(u *User) bool { return u.Name == user.Name })
		switch first := home.Users[i]; {
		case user.External || user.Unasked:
			return
		case !first.External:
			l.reportTwice(fmt.Sprintf("user %q", user.Name), user.Pos, first.Pos)
			return
		}
		home.Users = slices.Delete(home.Users, i, i+1)
	}
	l.users[user.Name] = vhost
	vhost.Users = append(vhost.Users, user)
	vhost.Limits = append(vhost.Limits, limits...)
}

func (d *definitionsReader) readExportedUser(object fields, item *yaml.Node) {
	d.hideAllBut(item, openUserFields)
	user := &User{Declaration: Declaration{Unasked: d.unasked}}
	user.Name, user.Pos = d.nameOf(object, item, "a user")
	limits := d.readUserSettings(object, user)
	for _, limit := range limits {
		limit.Unasked = d.unasked
	}
	if e, found := d.atMostOne(object, passwordField, hashField); found {
		d.readPassword(e, user)
	}
	d.addExportedUser(user, limits)
}

// addExportedUser puts the user with the first vhost that it has permissions in, where those are taken over.
func (d *definitionsReader) addExportedUser(user *User, limits []*Limit) {
	d.lastSteps = append(d.lastSteps, func() {
		home := slices.IndexFunc(d.vhosts, func(vhost *vhostBuilder) bool { return vhost.has(objectName{KindPermission, user.Name}) })
		d.addUser(d.vhosts[max(home, 0)], user, limits)
	})
}

func (w *objectWriter) users() *yaml.Node {
	all := blockMapping()
	for _, user := range sortedByName(asked(w.Vhost.Users), func(u *User) string { return u.Name }) {
		m := flowMapping()
		m.addFlag("external", user.External, false)
		m.addUnlessEmpty("tags", textsNode(user.Tags))
		m.addSecretPlace(passwordField, user.Password)
		m.addUnlessEmpty("limits", limitsNode(w.Vhost, user.Name))
		m.addNotes(&user.Declaration)
		all.add(user.Name, m.Node)
	}
	return all.Node
}

type exportedUser struct {
	Name             string           `json:"name"`
	PasswordHash     string           `json:"password_hash"`
	HashingAlgorithm string           `json:"hashing_algorithm"`
	Tags             []string         `json:"tags"`
	Limits           map[string]int64 `json:"limits,omitempty"`
}

func (d *exportedDefinitions) addUsers(v *Vhost) {
	for _, user := range asked(v.Users) {
		exported := exportedUser{Name: user.Name, HashingAlgorithm: password.DefaultAlgorithm, Tags: append([]string{}, user.Tags...), Limits: limitsOf(v, user.Name)}
		switch {
		case user.External:
			continue
		case user.Password.IsSet():
			exported.PasswordHash = password.Hash(user.Password.Text)
		case user.PasswordHash != nil:
			exported.PasswordHash, exported.HashingAlgorithm = *user.PasswordHash, cmp.Or(user.HashingAlgorithm, password.DefaultAlgorithm)
		}
		d.Users = append(d.Users, exported)
	}
}

func (c *refusalCheck) checkUsers(r *Resolved) {
	for _, user := range r.Vhost.Users {
		// Published exports often have a stand-in for the hash.
		if user.External || user.Unasked {
			continue
		}
		c.on(KindUser, user.Name, &user.Declaration).checkName()
		if user.PasswordHash != nil && *user.PasswordHash != "" {
			c.checkHash(user)
		}
	}
}

// checkHash passes an algorithm that may be a plugin's.
func (c *refusalCheck) checkHash(user *User) {
	const fate = ", so the broker would store it and the user could not log in"
	switch actual := password.AlgorithmOf(*user.PasswordHash); {
	case actual != "" && actual != user.HashingAlgorithm:
		c.refuse(user.At("hashing_algorithm"), "the hash was made with "+actual+fate, "remove hashing_algorithm")
	case actual == "" && (user.HashingAlgorithm == "" || password.IsKnown(user.HashingAlgorithm)):
		c.refuse(user.At(passwordField), "this is none of the broker's hashes"+fate, "make one with `rabbitmqctl hash_password`, or use password_env")
	}
}
