package apply

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/internal/facts/uri"
	"github.com/rmqtopo/rmqtopo/topology"
)

// secretSource says where a saved plan finds the secrets of one object, since it holds none.
type secretSource struct {
	Kind topology.Kind `json:"kind"`
	Name string        `json:"name"`
	// InTopology is set if the topology gives a secret itself. That is then read again.
	InTopology bool `json:"in_topology,omitempty"`
	// Places are by the entry of the object's value that each is for.
	Places map[string]secretPlace `json:"places,omitempty"`
}

// topologySource says how a plan's topology was read, and holds no value of a variable.
type topologySource struct {
	Files       []string `json:"files"`
	Environment string   `json:"environment,omitempty"`
	Variables   []string `json:"variables,omitempty"`
}

type secretPlace struct {
	Env  string `json:"env,omitempty"`
	File string `json:"file,omitempty"`
}

// secretsOf points at the secrets that a model can have, by their entries in its value.
func secretsOf(m model) map[string]*topology.Secret {
	if user := valueIn[topology.User](m); user != nil {
		return map[string]*topology.Secret{passwordEntry: &user.Password}
	}
	if shovel := valueIn[topology.Shovel](m); shovel != nil {
		return map[string]*topology.Secret{
			setting.Source.Key(setting.EndURI): &shovel.From.URI, setting.Destination.Key(setting.EndURI): &shovel.To.URI,
		}
	}
	if upstream := valueIn[topology.Upstream](m); upstream != nil {
		return map[string]*topology.Secret{setting.UpstreamURI: &upstream.URI}
	}
	return nil
}

// addSecrets keeps the models that have any for an apply in this process, and their sources for a later one.
func (v *vhostPlan) addSecrets(inputs *vhostInputs) {
	inputs.withSecrets = map[ref]model{}
	for _, change := range v.changes {
		declared := v.desired.models[change.ref()]
		if change.After == nil || secretsOf(declared) == nil {
			continue
		}
		inputs.withSecrets[change.ref()] = declared
		if source := v.sourceOf(change.ref(), declared); source.InTopology || len(source.Places) > 0 {
			inputs.Secrets = append(inputs.Secrets, source)
		}
	}
}

func (v *vhostPlan) sourceOf(r ref, declared model) secretSource {
	source := secretSource{Kind: r.kind, Name: r.name, Places: map[string]secretPlace{}}
	inFile := valueOf(valueOf(valueIn[topology.User](declared)).PasswordHash) != ""
	for entry, secret := range secretsOf(declared) {
		switch {
		case secret.Env+secret.File != "":
			source.Places[entry] = secretPlace{secret.Env, secret.File}
		case r.kind == topology.KindUser:
			inFile = inFile || secret.IsSet()
		case !hasCredentialsOf(valueOf(secretsOf(v.before.models[r])[entry]), *secret): // The broker has those that stay.
			inFile = inFile || slices.ContainsFunc(strings.Fields(secret.Text), uri.HasCredentials)
		}
	}
	if inFile {
		source.InTopology, source.Places = true, nil
	}
	return source
}

// readSecrets completes the inputs of a plan from [ReadPlan].
func (inputs vhostInputs) readSecrets(changes []*Change, reread func() (*topology.Topology, error)) (vhostInputs, error) {
	if inputs.withSecrets != nil {
		return inputs, nil
	}
	declared := &topology.Vhost{Name: inputs.Vhost}
	written := byRef(filter(changes, func(c *Change) bool { return c.Vhost == inputs.Vhost && c.After != nil }))
	for _, source := range inputs.Secrets {
		change := written[ref{source.Kind, source.Name}]
		if change == nil || kindOf(change.Kind).models == nil {
			return inputs, errors.New("the plan is damaged: it has a secret for an object that it does not write")
		}
		m, err := source.find(change, reread)
		if err != nil {
			return inputs, fmt.Errorf("a saved plan holds no secret, and that of %s cannot be read: %w", change.Subject(), err)
		}
		m.addTo(declared)
	}
	declared, err := declared.WithSecrets()
	if problems, failed := errors.AsType[topology.Problems](err); failed {
		return inputs, fmt.Errorf("a saved plan holds no secret, and %s", problems[0].Message)
	}
	inputs.withSecrets = newIndex(declared).models
	return inputs, nil
}

func (source secretSource) find(change *Change, reread func() (*topology.Topology, error)) (model, error) {
	if source.InTopology {
		loaded, err := reread()
		if err != nil {
			return nil, err
		}
		return findDeclared(change, loaded)
	}
	m := kindOf(change.Kind).models.fromObject(change.Name, change.After)
	for entry, secret := range secretsOf(m) {
		if place, given := source.Places[entry]; given {
			*secret = topology.Secret{Env: place.Env, File: place.File}
		}
	}
	return m, nil
}

// read sets just the variables that were set for the plan. With others, or with fewer, a default
// could stand in for a secret, which nobody would see.
func (source topologySource) read(vhost string) (*topology.Topology, error) {
	const advice = "run apply where plan ran, or use password_env and uri_env"
	options := topology.Options{Vhost: vhost, Environment: source.Environment, Overrides: map[string]string{}, WithAccess: true, WithLinks: true}
	for _, name := range source.Variables {
		options.Overrides[name] = os.Getenv(name)
		if options.Overrides[name] == "" {
			return nil, fmt.Errorf("the topology was read with the variable %s, which is now unset: set it in the environment, or use password_env and uri_env", name)
		}
	}
	for _, file := range source.Files {
		if _, err := os.Stat(file); err != nil {
			return nil, fmt.Errorf("the topology is in %s, which is not here; %s", file, advice)
		}
	}
	loaded, err := topology.Load(source.Files, options)
	if err != nil {
		return nil, fmt.Errorf("%w\n%s", err, advice)
	}
	return loaded, nil
}

func findDeclared(change *Change, loaded *topology.Topology) (model, error) {
	for _, vhost := range loaded.Vhosts {
		isHome := vhost.Name == change.Vhost || change.Kind == topology.KindUser || len(loaded.Vhosts) == 1
		if declared := newIndex(vhost); isHome && declared.manages(change.ref()) {
			return declared.models[change.ref()], nil
		}
	}
	return nil, errors.New("the topology no longer declares it; plan again")
}

// givesSecretsOf reports whether what would be written for a reviewed change looks as the reviewer saw it.
func (v *vhostPlan) givesSecretsOf(change *Change) bool {
	declared := v.desired.models[change.ref()]
	return change.After == nil || secretsOf(declared) == nil || declared.object(v.site()).equal(change.After)
}

func (inputs vhostInputs) needsTopology() bool {
	return slices.ContainsFunc(inputs.Secrets, func(source secretSource) bool { return source.InTopology })
}
