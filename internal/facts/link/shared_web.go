package link

import (
	"runtime"
	"sync"
	"weak"

	"github.com/rmqtopo/rmqtopo/topology"
)

// sharedWebs has a web for each group of peers, by the first of them. Without it, each of
// n vhosts would find the links of all n. Both ends are weak, so it keeps no topology alive.
var sharedWebs = struct {
	sync.Mutex
	byFirstPeer map[weak.Pointer[topology.Resolved]]weak.Pointer[Web]
}{byFirstPeer: map[weak.Pointer[topology.Resolved]]weak.Pointer[Web]{}}

// Around finds the links of the vhost and its peers.
func Around(home *topology.Resolved) *Web {
	if len(home.Peers()) < 2 {
		return newWeb(home)
	}
	shared := sharedWebOf(home.Peers()[0])
	site := shared.sites[home.Vhost.Name]
	if site == nil || site.Declared != home {
		return newWeb(home)
	}
	return &Web{Links: shared.Links, Home: site, sites: shared.sites}
}

func sharedWebOf(firstPeer *topology.Resolved) *Web {
	sharedWebs.Lock()
	defer sharedWebs.Unlock()
	key := weak.Make(firstPeer)
	kept, known := sharedWebs.byFirstPeer[key]
	if !known {
		runtime.AddCleanup(firstPeer, forgetWeb, key)
	}
	web := kept.Value()
	if web == nil {
		web = newWeb(firstPeer)
		sharedWebs.byFirstPeer[key] = weak.Make(web)
	}
	return web
}

func forgetWeb(key weak.Pointer[topology.Resolved]) {
	sharedWebs.Lock()
	defer sharedWebs.Unlock()
	delete(sharedWebs.byFirstPeer, key)
}
