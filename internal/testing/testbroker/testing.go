package testbroker

import (
	"context"
	"crypto/rand"
	"flag"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var configured = sync.OnceValues(func() ([]*Broker, error) { return FromEnvironment(context.Background()) })

// All returns the brokers to test against, and skips the test if there are none.
func All(t testing.TB) []*Broker {
	t.Helper()
	brokers, err := configured()
	if err != nil {
		t.Fatal(err)
	}
	if len(brokers) == 0 {
		t.Skipf("needs a real broker: run `make test`, or set %s", EnvURL)
	}
	return brokers
}

// Each runs a subtest, named after the version, on every broker. The subtest may call t.Parallel.
func Each(t *testing.T, test func(t *testing.T, b *Broker)) {
	t.Helper()
	for _, b := range All(t) {
		t.Run(b.Version, func(t *testing.T) { test(t, b) })
	}
}

// API is [Broker.Request] that fails the test on an error.
func (b *Broker) API(t testing.TB, method, path string, body, result any) {
	t.Helper()
	if err := b.Request(context.Background(), method, path, body, result); err != nil {
		t.Fatal(err)
	}
}

func uniqueName() string { return "rmqtopo-test-" + strings.ToLower(rand.Text()[:10]) }

// VhostName returns the name of a vhost that does not exist yet, and deletes it after the test.
func (b *Broker) VhostName(t testing.TB) string {
	t.Helper()
	name := uniqueName()
	t.Cleanup(func() { b.API(t, http.MethodDelete, Path("vhosts", name), nil, nil) })
	return name
}

// Vhost creates an empty vhost for the test and returns its name.
func (b *Broker) Vhost(t testing.TB) string {
	t.Helper()
	name := b.VhostName(t)
	b.API(t, http.MethodPut, Path("vhosts", name), struct{}{}, nil)
	b.API(t, http.MethodPut, Path("permissions", name, b.Username), FullAccess(name), nil)
	return name
}

// Permissions are a user's rights in one vhost, as regular expressions.
type Permissions struct {
	Vhost     string `json:"-"`
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// FullAccess allows everything in a vhost.
func FullAccess(vhost string) Permissions { return Permissions{vhost, ".*", ".*", ".*"} }

// ListOnly allows listing a vhost's objects and nothing else.
func ListOnly(vhost string) Permissions { return Permissions{vhost, "^$", "^$", "^$"} }

// User creates a user for the test, with tags separated by commas, and returns the broker
// as that user sees it.
func (b *Broker) User(t testing.TB, tags string, permissions ...Permissions) *Broker {
	t.Helper()
	user := *b
	user.Username, user.Password = uniqueName(), rand.Text()
	b.API(t, http.MethodPut, Path("users", user.Username), map[string]string{"password": user.Password, "tags": tags}, nil)
	t.Cleanup(func() { b.API(t, http.MethodDelete, Path("users", user.Username), nil, nil) })
	for _, p := range permissions {
		b.API(t, http.MethodPut, Path("permissions", p.Vhost, user.Username), p, nil)
	}
	logIn := func(u *url.URL) { u.User = url.UserPassword(user.Username, user.Password) }
	user.URL, user.AMQPURL = withAddress(b.URL, logIn), withAddress(b.AMQPURL, logIn)
	if b.TLS != nil {
		secure := *b.TLS
		secure.URL, secure.AMQPURL = withAddress(secure.URL, logIn), withAddress(secure.AMQPURL, logIn)
		user.TLS = &secure
	}
	return &user
}

// Env returns the variables that point rmqtopo at this broker.
func (b *Broker) Env() []string {
	return []string{"RMQTOPO_URL=" + b.URL, "RMQTOPO_AMQP_URL=" + b.AMQPURL}
}

// Dial opens an AMQP connection that is closed after the test.
func (b *Broker) Dial(t testing.TB, vhost string) *amqp.Connection {
	t.Helper()
	connection, err := amqp.DialConfig(b.AMQPURL, amqp.Config{Vhost: vhost})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	return connection
}

// Channel opens a channel on a connection of its own.
func (b *Broker) Channel(t testing.TB, vhost string) *amqp.Channel {
	t.Helper()
	channel, err := b.Dial(t, vhost).Channel()
	if err != nil {
		t.Fatal(err)
	}
	return channel
}

// Eventually waits until the condition holds, long enough for a heavily loaded machine.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Tool returns the path of a program that the test needs. Without the program the test
// is skipped, or fails if CI is set.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s must be installed in CI: %v", name, err)
	}
	if err != nil {
		t.Skipf("needs %s on PATH", name)
	}
	return path
}

// RunWaitingTests is for the TestMain of a package whose tests mostly wait for a broker.
// It runs more of them at once than there are cores, unless -parallel says otherwise.
func RunWaitingTests(m *testing.M) int { return RunWaitingTestsBy(m, 16) }

// RunWaitingTestsBy is [RunWaitingTests] with that many at once.
func RunWaitingTestsBy(m *testing.M, atOnce int) int {
	if err := flag.Set("test.parallel", strconv.Itoa(atOnce)); err != nil {
		panic(err)
	}
	return m.Run()
}

// EachParallel is [Each] with the test and its subtests marked parallel.
func EachParallel(t *testing.T, test func(t *testing.T, b *Broker)) {
	t.Helper()
	t.Parallel()
	Each(t, func(t *testing.T, b *Broker) {
		t.Parallel()
		test(t, b)
	})
}
