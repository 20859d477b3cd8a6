package link

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/facts/setting"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Web is the vhosts of one input and the links between them. It is safe for concurrent use.
type Web struct {
	// Links are in the order of the input.
	Links []*Link
	// Home is the vhost that the web was made for.
	Home *Site

	sites map[string]*Site
}

// Site is one vhost of a web.
type Site struct {
	Name string
	// Declared is the vhost as the input has it.
	Declared *topology.Resolved
	// Outgoing and Incoming are the links with their source, and with their destination, here.
	Outgoing, Incoming []*Link

	web      *Web
	resolved func() *topology.Resolved
	bySource map[source][]*Link
	taps     sync.Map // an exchange's name to []Tap
}

type source struct {
	kind topology.Kind
	name string
}

func newWeb(home *topology.Resolved) *Web {
	w := &Web{sites: map[string]*Site{}}
	for _, peer := range home.Peers() {
		w.Links = append(w.Links, DefinedIn(peer)...)
	}
	w.Home = w.addSite(home)
	if len(w.Links) == 0 {
		return w
	}
	for _, peer := range home.Peers() {
		if w.sites[peer.Vhost.Name] == nil {
			w.addSite(peer)
		}
	}
	for _, l := range w.Links {
		if from := w.SiteOf(l.From); from != nil {
			from.Outgoing = append(from.Outgoing, l)
			from.bySource[source{l.From.Kind, l.From.Name}] = append(from.bySource[source{l.From.Kind, l.From.Name}], l)
		}
		if to := w.SiteOf(l.To); to != nil {
			to.Incoming = append(to.Incoming, l)
		}
	}
	return w
}

func (w *Web) addSite(vhost *topology.Resolved) *Site {
	site := &Site{Name: vhost.Vhost.Name, Declared: vhost, web: w, bySource: map[source][]*Link{}}
	site.resolved = sync.OnceValue(site.withImpliedObjects)
	w.sites[site.Name] = site
	return site
}

// SiteOf returns nil for an end that is outside the input.
func (w *Web) SiteOf(end End) *Site {
	if end.Vhost == "" {
		return nil
	}
	return w.sites[end.Vhost]
}

// Downstream returns the home site, and then each that its messages can get to.
func (w *Web) Downstream() []*Site {
	return w.reach(func(s *Site) []*Link { return s.Outgoing })
}

// Connected returns the home site, and then each that links join it to, in either direction.
func (w *Web) Connected() []*Site {
	return w.reach(func(s *Site) []*Link { return slices.Concat(s.Outgoing, s.Incoming) })
}

func (w *Web) reach(linksOf func(*Site) []*Link) []*Site {
	sites, seen := []*Site{w.Home}, map[*Site]bool{w.Home: true, nil: true}
	for i := 0; i < len(sites); i++ {
		for _, l := range linksOf(sites[i]) {
			for _, other := range []*Site{w.SiteOf(l.From), w.SiteOf(l.To)} {
				if !seen[other] {
					seen[other] = true
					sites = append(sites, other)
				}
			}
		}
	}
	return sites
}

// Resolved is the vhost with the queues and exchanges that its links declare where the input does not,
// and without [Site.OwnBindings].
func (s *Site) Resolved() *topology.Resolved { return s.resolved() }

// LinksFrom returns the links whose source is that object.
func (s *Site) LinksFrom(kind topology.Kind, name string) []*Link {
	return s.bySource[source{kind, name}]
}

// Shovels returns the shovels that consume from a queue.
func (s *Site) Shovels(queue string) []*Link {
	return slices.DeleteFunc(slices.Clone(s.LinksFrom(topology.KindQueue, queue)), (*Link).IsFederation)
}

func (s *Site) withImpliedObjects() *topology.Resolved {
	vhost, added := *s.Declared.Vhost, map[source]bool{}
	vhost.Exchanges, vhost.Queues = slices.Clip(vhost.Exchanges), slices.Clip(vhost.Queues)
	imply := func(l *Link, end End, side setting.ShovelSide) {
		id := source{end.Kind, end.Name}
		switch {
		case added[id]:
			return
		case end.Kind == topology.KindQueue && s.Declared.Queue(end.Name) == nil && l.Declares(side):
			vhost.Queues = append(vhost.Queues, s.impliedQueue(l, end.Name, side))
		case end.Kind == topology.KindExchange && s.Declared.Exchange(end.Name) == nil && l.IsFederation():
			copied := *s.web.SiteOf(l.To).Declared.Exchange(l.To.Name).Exchange
			copied.Name = end.Name
			vhost.Exchanges = append(vhost.Exchanges, &copied)
		default:
			return
		}
		added[id] = true
	}
	for _, l := range s.Outgoing {
		imply(l, l.From, setting.Source)
	}
	for _, l := range s.Incoming {
		imply(l, l.To, setting.Destination)
	}
	own := s.OwnBindings()
	if len(added)+len(own) == 0 {
		return s.Declared
	}
	vhost.Bindings = slices.DeleteFunc(slices.Clone(vhost.Bindings), func(b *topology.Binding) bool { return slices.Contains(own, b) })
	return topology.Resolve(&vhost)
}

func (s *Site) impliedQueue(l *Link, name string, side setting.ShovelSide) *topology.Queue {
	if l.IsFederation() {
		copied := *s.web.SiteOf(l.To).Declared.Queue(l.To.Name).Queue
		copied.Name = name
		return &copied
	}
	arguments, _ := l.Options[side.Key(setting.EndQueueArgs)].(topology.Table)
	arguments = maps.Clone(arguments)
	queueType, _ := arguments[facts.QueueTypeArgument].(string)
	delete(arguments, facts.QueueTypeArgument)
	return &topology.Queue{
		Name: name, Durable: true, Arguments: arguments,
		Type: cmp.Or(topology.QueueType(queueType), s.Declared.Vhost.DefaultQueueType, facts.DefaultQueueType),
	}
}
