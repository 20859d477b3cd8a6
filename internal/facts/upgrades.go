package facts

import "slices"

var (
	// ClassicStorageConverted is that a node rewrites a classic queue of storage version 1 as version 2 when it starts.
	ClassicStorageConverted = Feature{4, 0}
	// KhepriUpgrades is that a node which keeps its topology in Khepri can be upgraded to a later series.
	KhepriUpgrades = Feature{4, 0}
	// StrictQuorumPriorities is that a quorum queue always delivers the highest priority first.
	// With only [QuorumPriorities] it has two levels, and gives the lower one a share.
	StrictQuorumPriorities = Feature{4, 3}
	// OnlyQuorumConsumersTimeOut is that classic queues and streams have no consumer timeout.
	OnlyQuorumConsumersTimeOut = Feature{4, 3}
)

// The keys of the settings that only an upgrade gives a meaning to.
const (
	ConsumerTimeoutKey = "consumer-timeout"
	StorageVersionKey  = "queue-version"
)

// KhepriFlag is the feature flag that moves a cluster's topology into Khepri.
const KhepriFlag = "khepri_db"

// upgradesFrom has, newest first, each series that an older one cannot reach in place, and the oldest that can.
var upgradesFrom = []struct{ to, from Series }{
	{Series{4, 3}, Series{4, 2}},
	{Series{4, 0}, Series{3, 13}},
}

// UpgradeStops lists, in order, the series that an upgrade in place must pass through on its way.
func UpgradeStops(from, to Release) []Series {
	var stops []Series
	for _, step := range upgradesFrom {
		if Feature(step.to).In(to) && !Feature(step.from).In(from) {
			stops = append(stops, step.from)
		}
	}
	slices.Reverse(stops)
	return stops
}

// requiredFlags are the feature flags that 3.13 or a later series can run without, by the first that cannot.
var requiredFlags = map[Feature][]string{
	{4, 0}: {
		"message_containers", "restart_streams", "stream_filtering", "stream_sac_coordinator_unblock_group", "stream_update_config_command",
		"delete_ra_cluster_mqtt_node", "mqtt_v5", "rabbit_mqtt_qos0_queue",
	},
	{4, 3}: {
		KhepriFlag, "rabbitmq_4.0.0", "rabbitmq_4.1.0", "rabbitmq_4.2.0", "detailed_queues_endpoint", "message_containers_deaths_v2",
		"quorum_queue_non_voters", "rabbit_exchange_type_local_random",
	},
}

// RequiresFlag reports whether the feature flag must be enabled before an upgrade to that release.
func RequiresFlag(release Release, flag string) bool {
	for since, flags := range requiredFlags {
		if since.In(release) && slices.Contains(flags, flag) {
			return true
		}
	}
	return false
}

// StorageVersion is the one that every classic queue has, once [ClassicStorageConverted].
const StorageVersion = int64(2)

// AsksForMirrors reports whether those values of ha-mode and ha-params, from an AMQP table, ask for more than one copy of a queue.
func AsksForMirrors(mode, parameters any) bool {
	copies, _ := parameters.(int64)
	nodes, _ := parameters.([]any)
	return mode == "all" || mode == "exactly" && copies > 1 || mode == "nodes" && len(nodes) > 1
}
