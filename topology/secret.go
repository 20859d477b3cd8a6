package topology

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/secretfile"
)

// Secret is a password or a URI: its text, or where to find that. The zero value is none.
type Secret struct {
	// Text is empty until a secret in Env or File has been read; see [Vhost.WithSecrets].
	Text string `json:"-"`
	// Env names an environment variable.
	Env string
	// File is a path that can be opened as it is. In a topology file it is relative to that file.
	File string
	// Literal says that the input shows the password, itself or as the default of a variable.
	Literal bool
}

// IsSet reports whether there is a secret, read or not.
func (s Secret) IsSet() bool { return s.Text+s.Env+s.File != "" }

// String says where the secret is, and never what it is.
func (s Secret) String() string {
	switch {
	case s.Env != "":
		return "(from $" + s.Env + ")"
	case s.File != "":
		return "(from " + s.File + ")"
	}
	return "(secret)"
}

// WithSecrets returns a copy of the vhost with every secret read from the environment or its file.
// It passes over external and unasked objects. The error is always [Problems].
func (v *Vhost) WithSecrets() (*Vhost, error) {
	var r secretReader
	read := *v
	read.Users = editedCopies(v.Users, func(u *User) {
		if !u.External && !u.Unasked {
			u.Password = r.read(u.Password, u.At(passwordField), "the password of "+display.Object(KindUser, u.Name))
		}
	})
	read.Shovels = editedCopies(v.Shovels, func(s *Shovel) {
		if !s.External && !s.Unasked {
			subject := display.Object(KindShovel, s.Name)
			s.From.Location = r.locate(s.From.Location, facts.ShovelDefaultVhost, s.At("from", uriField), "the source URI of "+subject)
			s.To.Location = r.locate(s.To.Location, facts.ShovelDefaultVhost, s.At("to", uriField), "the destination URI of "+subject)
		}
	})
	read.Upstreams = editedCopies(v.Upstreams, func(u *Upstream) {
		if !u.External && !u.Unasked {
			u.Location = r.locate(u.Location, v.Name, u.At("from", uriField), "the URI of "+display.Object(KindUpstream, u.Name))
		}
	})
	if len(r.problems) > 0 {
		return nil, sortedOnce(r.problems)
	}
	return &read, nil
}

func editedCopies[T any](objects []*T, edit func(*T)) []*T {
	var copies []*T
	for _, object := range objects {
		copied := *object
		edit(&copied)
		copies = append(copies, &copied)
	}
	return copies
}

type secretReader struct{ problems Problems }

func (r *secretReader) fail(pos Position, message, fix string) {
	r.problems = append(r.problems, Problem{Rule: ruleSchema, Message: message, Fix: fix, Pos: pos})
}

func (r *secretReader) read(s Secret, pos Position, what string) Secret {
	switch {
	case s.Text != "":
	case s.Env != "":
		s.Text = os.Getenv(s.Env)
		if s.Text == "" {
			r.fail(pos, fmt.Sprintf("%s is in the variable %s, which is unset or empty", what, s.Env), "set it in the environment")
		}
	case s.File != "":
		var err error
		if s.Text, err = secretfile.Read(s.File); err != nil {
			r.fail(pos, fmt.Sprintf("%s cannot be read: %v", what, err), "the path is relative to this file")
		}
	}
	return s
}

func (r *secretReader) locate(l Location, defaultVhost string, pos Position, what string) Location {
	if !l.URI.IsSet() || l.URI.Text != "" {
		return l
	}
	uris := r.read(l.URI, pos, what)
	if !areURIs(strings.Fields(uris.Text)) {
		r.fail(pos, fmt.Sprintf("%s %s is malformed", what, uris), uri.ErrMalformed.Error())
	}
	return locationOf(uris, defaultVhost)
}

func areURIs(texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool {
		_, err := uri.Parse(text)
		return err != nil
	})
}
