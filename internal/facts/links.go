package facts

// The components under which the broker keeps links and limits among a vhost's parameters.
const (
	ShovelComponent      = "shovel"
	UpstreamComponent    = "federation-upstream"
	UpstreamSetComponent = "federation-upstream-set"
	LimitsComponent      = "vhost-limits"
)

// ShovelDefaultVhost is that of a shovel's URI that names none. For an upstream it is the upstream's own.
const ShovelDefaultVhost = "/"

// AllUpstreams is the set that every vhost has without its being declared.
const AllUpstreams = "all"

// The marks that federation leaves.
const (
	// FederationPrefix starts the names of the queue and the exchange that a link declares upstream.
	FederationPrefix = "federation: "
	// LinkExchangeType is that of the exchange to which a link binds the upstream exchange.
	LinkExchangeType = "x-federation-upstream"
	// BoundFromArgument is added to each binding that a link copies.
	BoundFromArgument = "x-bound-from"
	// ReceivedFromHeader is added to each message that a link carries.
	ReceivedFromHeader = "x-received-from"
)

// The limits of a vhost or a user. A negative one is no limit.
const (
	MaxConnections = "max-connections"
	MaxQueues      = "max-queues"
	MaxChannels    = "max-channels"
)

// VhostLimits lists the limits that a vhost can have.
func VhostLimits() []string { return []string{MaxConnections, MaxQueues} }

// UserLimits lists the limits that a user can have.
func UserLimits() []string { return []string{MaxConnections, MaxChannels} }
