package topology

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/password"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

// The operator's users, permissions and links, part of which is in Kubernetes Secrets.

// hasHome reports whether the object's vhost is there, or may be made for it.
func (t translation) hasHome(hasVhosts bool) bool {
	vhost, found := t.m.spec.get("vhost")
	if !found || !t.d.unasked || !hasVhosts || t.loader.byName[vhost.value.Value] != nil {
		return true
	}
	t.m.notice(vhost.value, fmt.Sprintf("%s is left out, as nothing else in the input is in vhost %s", t.m, display.Name(vhost.value.Value)), "")
	return false
}

// enterVhost makes sure of the object's vhost, which the reader of exports would not do for an unasked one.
func (t translation) enterVhost(body fields) { t.d.vhostOf(body, t.m.spec.at) }

// credential reads one key of the Secret that a User imports.
func (m *manifest) credential(key string) (string, bool) {
	secret := memberText(m.root, "spec", "importCredentialsSecret", "name")
	if secret == "" {
		return "", false
	}
	return m.secretValue(m.namespace(), secret, key)
}

// username is "" if only the cluster knows it. It is never the manifest's own name.
func (m *manifest) username() string {
	if name, known := m.credential("username"); known {
		return name
	}
	return memberText(m.root, "status", "username")
}

func (t translation) readUser(body fields) {
	m := t.m
	user := &User{Name: m.username(), Declaration: Declaration{Pos: m.namePos(), Unasked: t.d.unasked}}
	if user.Name == "" {
		t.remark(user.Pos, "this user is left out, as its name is generated or is in a Secret that cannot be read from the input", "")
		return
	}
	if t.repeats(KindUser, t.with(body, "name", textAt(m.spec.at, user.Name))) {
		return
	}
	user.Tags = []string{}
	limits := t.d.readUserSettings(body, user)
	for _, limit := range limits {
		limit.Unasked = t.d.unasked
	}
	if hash, known := m.credential("passwordHash"); known {
		user.PasswordHash, user.HashingAlgorithm = &hash, password.SHA512
	} else if text, _ := m.credential(passwordField); text != "" {
		user.Password = Secret{Text: text}
	} else {
		t.remark(user.Pos, "this user's password is not in the input, so it is left as the broker has it", "")
	}
	t.d.addExportedUser(user, limits)
}

func (t translation) readPermission(body fields) {
	m := t.m
	reference, isReferred := m.spec.objects["userReference"].get("name")
	if isReferred == body.has("user") {
		m.fail(m.spec.at, fmt.Sprintf("%s needs either `user` or `userReference`", m), "give exactly one of them")
		return
	}
	if isReferred {
		var names []string
		for _, user := range t.find("User", m.namespace(), reference.value.Value) {
			names = append(names, user.username())
		}
		names = withoutRepeats(names)
		if len(names) != 1 || names[0] == "" {
			t.remark(m.pos(reference.value), "this permission is left out, as the name of its user cannot be known from the input", "")
			return
		}
		body = t.with(body, "user", plainAt(reference.value, names[0]))
	}
	patterns := m.spec.objects["permissions"]
	body.list = append(body.list, patterns.sent().list...)
	for _, field := range patterns.known {
		body = t.with(body, field.sentAs, textAt(patterns.at, ""))
	}
	t.enterVhost(body)
	t.declare(m.kind.declares, body, "user", "exchange")
}

// linkOptions reads a link's value but for its URIs. The operator sends no zero, unless that is its default.
func (t translation) linkOptions(body fields, link *Declaration) Table {
	name, _ := body.get("name")
	link.Pos = t.m.pos(name.value)
	options := slices.DeleteFunc(slices.Clone(body.list), func(e entry) bool { return e.name == "name" || e.name == "vhost" })
	table := t.d.table(entry{"spec", t.m.spec.at, mappingAt(t.m.spec.at, options)}, link, "options")
	for _, field := range t.m.kind.fields {
		value := table[field.sentAs]
		if nested, isTable := value.(Table); field.fallback == "" && (value == int64(0) || value == false || isTable && len(nested) == 0) {
			delete(table, field.sentAs)
		}
	}
	return table
}

var notInVariableName = regexp.MustCompile(`\W+`)

// location reads the URIs under one key of the link's Secret. Where they are not in the input, an
// environment variable stands for them, so that the link leads to no guessed place and cannot be written without them.
func (t translation) location(key, defaultVhost string) Location {
	secret, _ := t.m.spec.objects["uriSecret"].get("name")
	text, known := t.m.secretValue(t.m.namespace(), secret.value.Value, key)
	uris := strings.Fields(strings.ReplaceAll(text, ",", " "))
	if known && len(uris) > 0 && areURIs(uris) {
		return locationOf(Secret{Text: strings.Join(uris, " ")}, defaultVhost)
	}
	variable := strings.ToUpper(notInVariableName.ReplaceAllString("secret_"+secret.value.Value+"_"+key, "_"))
	t.m.notice(secret.value, fmt.Sprintf("the input has no usable %s in the Secret %s, so it is not known where that end of %s is", key, display.Name(secret.value.Value), t.m),
		"name the Secret's file too, or to apply the link, put the URI in $"+variable)
	return Location{URI: Secret{Env: variable}}
}

func (t translation) readShovel(body fields) {
	if t.repeats(KindShovel, t.m.spec.fields) {
		return
	}
	var declaration Declaration
	options := t.linkOptions(body, &declaration)
	// The manifest has a count of messages as text.
	for _, key := range []string{setting.DeleteAfter, setting.Source.Key(setting.DeleteAfter)} {
		if e, found := body.get(key); found && integerLike.MatchString(e.value.Value) {
			options[key] = t.m.integer(e)
		}
	}
	shovel := ShovelFromBroker(t.m.spec.text("name"), options)
	shovel.Declaration = declaration
	shovel.From.Location = t.location("srcUri", facts.ShovelDefaultVhost)
	shovel.To.Location = t.location("destUri", facts.ShovelDefaultVhost)
	t.enterVhost(body)
	t.d.addExportedShovel(body, t.m.spec.at, shovel)
}

func (t translation) readUpstream(body fields) {
	if t.repeats(KindUpstream, t.m.spec.fields) {
		return
	}
	upstream := &Upstream{Name: t.m.spec.text("name")}
	upstream.Options = t.linkOptions(body, &upstream.Declaration)
	upstream.Location = t.location(uriField, t.m.spec.text("vhost"))
	t.enterVhost(body)
	addExported(t.d, body, t.m.spec.at, upstream, objectName{KindUpstream, upstream.Name}, func(v *Vhost) *[]*Upstream { return &v.Upstreams })
}
