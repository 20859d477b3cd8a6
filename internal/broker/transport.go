package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v2"
)

// Workers is how many requests are worth having in flight at once.
const Workers = 16

const (
	// idleLimit is below the broker's own five seconds, so that we hang up first.
	idleLimit = 4 * time.Second
	// maxReplyBytes is about fifty times the bindings of a vhost with 10,000 queues.
	maxReplyBytes = 512 << 20
)

// request is one management call. rabbit-hole chooses the method and the path; the bodies
// in both directions are ours, because its types round numbers and lack fields.
type request struct {
	send  func(*rabbithole.Client) error
	query url.Values
	body  any
	// reason is passed on to a client whose connection the request closes.
	reason string
	// uninterrupted lets a request that has begun run on for a moment when its context ends.
	uninterrupted bool
	// secrets are in the body, which the broker may quote when it refuses.
	secrets []string
	// What a 401 is explained with.
	vhost, tag, permission string
}

// client is what a Reader and a Writer share.
type client struct {
	settings
	transport *http.Transport
	sockets   *sockets
	// tokenUser is the name that the broker has read from the token.
	tokenUser atomic.Pointer[string]
}

func newClient(config Config) (*client, error) {
	settings, err := config.resolve()
	if err != nil {
		return nil, err
	}
	return &client{settings: settings, transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     settings.tls.Clone(),
		MaxIdleConnsPerHost: 2 * Workers,
		IdleConnTimeout:     idleLimit,
	}, sockets: newSockets()}, nil
}

// once makes one attempt at a request, and returns the whole body of a successful reply.
func (c *client) once(ctx context.Context, r *request) ([]byte, error) {
	parent := ctx
	if r.uninterrupted && ctx.Err() == nil {
		parent = context.WithoutCancel(ctx)
	}
	limited, cancel := context.WithTimeout(parent, c.timeout)
	defer cancel()
	if parent != ctx {
		defer AfterGrace(ctx, cancel)()
	}
	var reply []byte
	var failure error
	api, err := rabbithole.NewTLSClient(c.endpoint.String(), c.username, c.password,
		roundTripper(func(built *http.Request) (*http.Response, error) {
			reply, failure = c.exchange(built.Clone(limited), r)
			return &http.Response{StatusCode: http.StatusOK, Request: built, Body: io.NopCloser(strings.NewReader("null"))}, nil
		}))
	if err == nil {
		err = r.send(api)
	}
	switch {
	case failure != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case failure != nil:
		return nil, failure
	}
	return reply, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// exchange follows no redirect: one would turn a write into a GET that seems to succeed.
func (c *client) exchange(out *http.Request, r *request) ([]byte, error) {
	out.Close = false
	if err := c.authorize(out); err != nil {
		return nil, err
	}
	if r.query != nil {
		out.URL.RawQuery = r.query.Encode()
	}
	if r.reason != "" {
		out.Header.Set("X-Reason", r.reason)
	}
	if r.body != nil {
		body, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		out.ContentLength = int64(len(body))
		out.Body = io.NopCloser(bytes.NewReader(body))
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	response, err := c.transport.RoundTrip(out)
	if err != nil {
		return nil, &ConnectionError{c.endpoint.String(), err}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, &ConnectionError{c.endpoint.String(), fmt.Errorf("the reply was cut off: %w", err)}
	}
	// The broker never answers a write with 200, but a proxy's login page does.
	status := response.StatusCode
	if out.Method == http.MethodGet && status == http.StatusOK ||
		out.Method != http.MethodGet && (status == http.StatusCreated || status == http.StatusNoContent) {
		return body, nil
	}
	return nil, c.statusError(status, body, r)
}

func (c *client) do(ctx context.Context, r *request) (reply []byte, err error) {
	err = Retry(ctx, func() error {
		reply, err = c.once(ctx, r)
		return err
	})
	return reply, err
}

// wire is a reply's shape, which knows the fields that it cannot do without.
type wire interface{ complete() bool }

var errIncomplete = errors.New("a field is missing")

func getOne[T wire](ctx context.Context, c *client, r *request) (item T, err error) {
	reply, err := c.do(ctx, r)
	if err != nil {
		return item, err
	}
	if err := json.Unmarshal(reply, &item); err != nil {
		return item, replyError{err}
	}
	if !item.complete() {
		return item, replyError{errIncomplete}
	}
	return item, nil
}

type wireList[T wire] []T

func (items wireList[T]) complete() bool {
	for i := range items {
		if !items[i].complete() {
			return false
		}
	}
	return items != nil
}

func getList[T wire](ctx context.Context, c *client, r *request) ([]T, error) {
	items, err := getOne[wireList[T]](ctx, c, r)
	// An object that is deleted while the broker makes the list can be left in it half described.
	if errors.Is(err, replyError{errIncomplete}) {
		return getOne[wireList[T]](ctx, c, r)
	}
	return items, err
}

// sent drops what rabbit-hole decoded, which is only a placeholder.
func sent[T any](_ T, err error) error { return err }
