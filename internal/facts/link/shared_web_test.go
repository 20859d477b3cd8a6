package link

import (
	"testing"

	"github.com/rmqtopo/rmqtopo/topology"
)

func TestPeersShareTheirLinksAndEachIsItsOwnHome(t *testing.T) {
	const file = `
vhost: shop
queues: {outbox: {}}
shovels: {out: {from: {queue: outbox}, to: {vhost: hub, queue: inbox}}}
---
vhost: hub
queues: {inbox: {}}
`
	loaded, err := topology.Parse("file.yaml", []byte(file), topology.Options{})
	if err != nil {
		t.Fatal(err)
	}
	peers := loaded.Resolve()
	shop, hub := Around(peers[0]), Around(peers[1])
	if shop.Home.Declared != peers[0] || hub.Home.Declared != peers[1] {
		t.Errorf("the homes are %s and %s", shop.Home.Name, hub.Home.Name)
	}
	if len(shop.Home.Outgoing) != 1 || len(hub.Home.Incoming) != 1 || shop.Home.Outgoing[0] != hub.Home.Incoming[0] {
		t.Errorf("%v leave, and %v arrive", shop.Home.Outgoing, hub.Home.Incoming)
	}
	if again := loaded.Resolve(); Around(again[1]).SiteOf(shop.Links[0].From).Declared != again[0] {
		t.Error("another resolution has the web of the first")
	}
}
