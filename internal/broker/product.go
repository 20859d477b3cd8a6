package broker

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/topology"
)

// wireProduct is how an overview names its broker. Others copy RabbitMQ's management API, and some its version field too.
type wireProduct struct {
	Version        string `json:"rabbitmq_version"`
	Name           string `json:"product_name"`
	ProductVersion string `json:"product_version"`
	ErlangVersion  string `json:"erlang_version"`
	LavinMQVersion string `json:"lavinmq_version"`
}

func (p wireProduct) complete() bool { return p.Version != "" || p.isAnother() }

// isAnother does not go by the name alone, which an operator or a vendor may change.
func (p wireProduct) isAnother() bool {
	renamed := p.Name != "" && !strings.Contains(p.Name, "RabbitMQ")
	return p.LavinMQVersion != "" || renamed && (p.Version == "" || p.ErlangVersion == "")
}

// release refuses another product, whose queues and policies follow rules that are not known here.
func (p wireProduct) release(address string) (topology.Version, error) {
	if p.isAnother() {
		product := strings.TrimSpace(cmp.Or(p.Name, "LavinMQ") + " " + cmp.Or(p.LavinMQVersion, p.ProductVersion))
		return topology.Version{}, fmt.Errorf("the broker at %s is %q, not RabbitMQ: rmqtopo works only with RabbitMQ, and knows the rules of %s",
			address, product, facts.SupportedRange())
	}
	version, err := topology.ParseVersion(p.Version)
	if err != nil {
		return version, fmt.Errorf("reading the broker's version: %w", err)
	}
	return version, nil
}
