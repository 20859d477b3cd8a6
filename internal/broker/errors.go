package broker

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/rmqtopo/rmqtopo/internal/facts/secrets"
)

// ErrNotFound matches, through [errors.Is], the broker's answer that a vhost or object is missing.
var ErrNotFound = errors.New("not found")

// StatusError is a refusal by the management API, or by a proxy in front of it.
type StatusError struct {
	Status int
	// Reason is the broker's own explanation; it is empty if the reply was not the broker's.
	Reason string
	// Advice says what to do about it, where that is known.
	Advice string

	body []byte
}

func (e *StatusError) Error() string {
	text := fmt.Sprintf("HTTP %d %s", e.Status, http.StatusText(e.Status))
	if e.Reason != "" {
		text += " (" + e.Reason + ")"
	}
	if e.Advice != "" {
		text += ": " + e.Advice
	}
	return text
}

// Is makes the broker's own 404 match [ErrNotFound]. A proxy's 404 says nothing about the object.
func (e *StatusError) Is(target error) bool {
	return target == ErrNotFound && e.Status == http.StatusNotFound && e.Reason != ""
}

// IsDenied reports whether the account lacks a tag or a permission, or could not log in.
func IsDenied(err error) bool {
	if _, hidden := errors.AsType[*hiddenVhostError](err); hidden {
		return true
	}
	status, ok := errors.AsType[*StatusError](err)
	return ok && (status.Status == http.StatusUnauthorized || status.Status == http.StatusForbidden)
}

const adviceWrongPlace = "this is not the management API's answer; check the URL's port and path prefix, and any proxy"

func (c *client) statusError(status int, body []byte, r *request) *StatusError {
	var reply struct{ Error, Reason string }
	_ = json.Unmarshal(body, &reply) // a proxy's page leaves both empty
	e := &StatusError{Status: status, body: body, Reason: strings.Join(strings.Fields(html.UnescapeString(reply.Reason)), " ")}
	if e.Reason == "" {
		e.Reason = reply.Error
	}
	e.Reason = secrets.ScrubReply(e.Reason, r.secrets)
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden && e.Reason != "":
		e.Advice = c.explainDenial(e.Reason, r)
	case missingPlugin(e.Reason) != nil:
		e.Advice = missingPlugin(e.Reason).Advice()
	case e.Reason == "" && status < http.StatusInternalServerError:
		e.Advice = adviceWrongPlace
	}
	return e
}

// explainDenial tells apart the causes that the broker reports under one status.
func (c *client) explainDenial(reason string, r *request) string {
	user := c.account()
	says := func(words string) bool { return strings.Contains(strings.ToLower(reason), words) }
	switch {
	case says("not management user"):
		return fmt.Sprintf("user %q needs the management tag", user)
	case says("localhost"):
		return fmt.Sprintf("user %q may log in only from the broker's own host; use another account", user)
	case says("not administrator user"):
		return fmt.Sprintf("user %q needs the administrator tag", user)
	case says("not monitor user"):
		return fmt.Sprintf("user %q needs the monitoring tag", user)
	case says("reserved prefix"), says("default exchange"):
		return "the broker keeps this name for itself"
	case says("access to topic") && c.token != nil:
		return "the token's scopes must cover the key too, as in read:*/*/*"
	case says("access to topic"):
		return fmt.Sprintf("the topic permission of user %q in vhost %q must allow it to read this key", user, r.vhost)
	case r.permission != "" && (says("access refused") || says("access to")):
		return fmt.Sprintf("user %q needs %s in vhost %q", user, r.permission, r.vhost)
	case r.tag != "" && r.vhost == "" && says("user not authorised"):
		return fmt.Sprintf("user %q needs the %s tag", user, r.tag)
	case r.tag != "" && says("user not authorised"):
		return fmt.Sprintf("user %q needs the %s tag, and permissions in vhost %q", user, r.tag, r.vhost)
	case says("virtual host"), says("vhost"), says("user not authorised"), says("access refused"):
		return fmt.Sprintf("user %q needs permissions in vhost %q (to read it, even ^$ will do)", user, r.vhost)
	case c.token != nil:
		return tokenAdvice + ", and has the scope tag:management"
	}
	return fmt.Sprintf("check the password of user %q, and that the user has the management tag", user)
}

// ConnectionError is a failure to reach the broker, or to get a whole reply from it.
type ConnectionError struct {
	// Address holds no credentials.
	Address string
	Err     error
}

func (e *ConnectionError) Error() string {
	text := fmt.Sprintf("connection to %s failed: %v", e.Address, e.Err)
	if advice := connectionAdvice(e.Err); advice != "" {
		text += ": " + advice
	}
	return text
}

func (e *ConnectionError) Unwrap() error { return e.Err }

// connectionAdvice is not empty for the failures that another try would not cure.
func connectionAdvice(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "name the broker's certificate authority with --ca-cert"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the broker's certificate must be valid for the host in the URL"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "this port does not speak TLS"
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		return "check the host in the URL"
	}
	// The AMQP library keeps only the text of a timeout.
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() || strings.Contains(err.Error(), "i/o timeout") {
		return "if the broker is only slow, raise --timeout"
	}
	switch text := err.Error(); {
	case strings.Contains(text, "remote error: tls"):
		return "the broker may want a client certificate that it trusts (--client-cert, --client-key)"
	case strings.Contains(text, "malformed HTTP"):
		return "this is not the management port, or it wants https://"
	}
	return ""
}

// replyError is a reply that has the right status and the wrong content.
type replyError struct{ err error }

func (e replyError) Error() string {
	return fmt.Sprintf("unusable reply (%v): %s", e.err, adviceWrongPlace)
}

func transient(err error) bool {
	if _, ok := errors.AsType[exhaustedError](err); ok {
		return false
	}
	if status, ok := errors.AsType[*StatusError](err); ok {
		// A crash within the broker comes as a 400. On 3.13 a delete that cascades through
		// auto-delete exchanges can crash after it has taken effect.
		crashed := status.Status == http.StatusBadRequest && strings.Contains(status.Reason, "failed with {'EXIT'")
		return crashed || status.Status >= http.StatusInternalServerError || status.Status == http.StatusTooManyRequests
	}
	connection, ok := errors.AsType[*ConnectionError](err)
	return ok && connectionAdvice(connection.Err) == ""
}

const (
	maxTries   = 6
	firstPause = 100 * time.Millisecond
)

// exhaustedError keeps one Retry inside another from multiplying the tries.
type exhaustedError struct{ error }

func (e exhaustedError) Error() string { return fmt.Sprintf("%v (tried %d times)", e.error, maxTries) }
func (e exhaustedError) Unwrap() error { return e.error }

// Retry repeats an operation, for about three seconds, while it fails with a 5xx or a
// broken connection. Every call of this package but [Writer.DeleteQueue] already does so.
func Retry(ctx context.Context, operation func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier = firstPause, 2
	for try := 1; ; try++ {
		err := operation()
		if !transient(err) {
			return err
		}
		if try == maxTries {
			return exhaustedError{err}
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
