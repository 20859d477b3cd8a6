package uri

import (
	"slices"
	"strings"
	"testing"
)

func TestCredentialsComeOutOfAnyURI(t *testing.T) {
	for text, bare := range map[string]string{
		"amqp://u:s3cret@host:5673/v":                    "amqp://host:5673/v",
		"amqps://u:s3cr%65t@host?heartbeat=5":            "amqps://host?heartbeat=5",
		"amqps://host/v?password=s3cret&verify=none":     "amqps://host/v?verify=none",
		"amqps://host/v?verify=none&key_password=s3cret": "amqps://host/v?verify=none",
		"amqp://u:s3cret@/v":                             "amqp:///v",
	} {
		if got := WithoutCredentials(text); got != bare {
			t.Errorf("%s: got %s, want %s", text, got, bare)
		}
		if !slices.Contains(Passwords(text), "s3cret") {
			t.Errorf("%s: the passwords are %q", text, Passwords(text))
		}
	}
}

func TestAMalformedURIIsRefusedAndMasked(t *testing.T) {
	for _, text := range []string{"amqp://u:s3/cret@host", "amqp://u:s3#cret@host", "amqp://u:s3?cret@host", "amqp://u:s3%cret@host", "http://u:s3cret@host", "u:s3cret@host"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%s is accepted", text)
		}
		if masked := Masked(text, "*"); strings.Contains(masked, "s3") || strings.Contains(masked, "cret") {
			t.Errorf("%s is shown as %s", text, masked)
		}
	}
}

func TestEveryVhostHasADirectURI(t *testing.T) {
	for _, vhost := range []string{"/", "a b+c", "50%", "a@b?c#d", "é/:"} {
		if got, isDirect := DirectVhost(Direct(vhost), "default"); !isDirect || got != vhost {
			t.Errorf("%q gives %s, which reads as %q (%t)", vhost, Direct(vhost), got, isDirect)
		}
	}
}
