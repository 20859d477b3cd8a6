package adopt

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/topology"
)

// Write gives the YAML, and what other commands will read from it.
func Write(adopted *topology.Topology) (text []byte, written *topology.Topology, err error) {
	text, err = adopted.YAML()
	if err != nil {
		return nil, nil, err
	}
	written, err = topology.Parse("the imported YAML", text, topology.Options{})
	if err != nil {
		return nil, nil, fmt.Errorf("the source has something that a topology file cannot hold:\n%w", err)
	}
	return text, written, nil
}
