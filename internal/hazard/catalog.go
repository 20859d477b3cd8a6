package hazard

import "github.com/rmqtopo/rmqtopo/internal/facts"

var catalog = []*Type{
	UnfinishedMigration, Replacement, Redeclare406, DataLoss, Bindings, Invalid, AtStake,
	AutoDeleteCascade, StillInUse, DeadLettersStranded, PolicyDiscards, PolicyTightens, MigrationHoldsMessages, UnfinishedPolicies,
	HashRingChanges, HashWeightIgnored, UnfinishedWeight,
	Stream, AutoDelete, Alarm, Consumers, Uncounted, BacklogOverLimit, BacklogBytes,
	BacklogExpires, TTLRestarts, DefaultExchangePublisher, DefaultExchangeDeadLetters, OperatorPolicy, MessagesConverted, UndeclaredPublishers,
	DeadLettersInGap, AlternateInGap, ExclusiveBindings, BindingInvalid, AlternateExchange, AlternateCopies, PublishersInterrupted,
	BindingUnreadable, ExchangeTypeUnknown, PolicyTie, NeedsPolicymaker, HeldStill, ClientsDisconnected, DisconnectDiscards, NeedsAdministrator,
	Rename, RenameTarget, OldNameInUse,
	LinkEnd, Federated, FederationRestarts, FederationStops, LinksUnread, ShovelStops, ShovelDrains, CredentialsDropped, PluginMissing,
	Lockout, LastAdministrator, PermissionInUse, PasswordInUse, NoPassword, LimitReached,
}

// The hazards of changes of any sort.
var (
	UnfinishedMigration = &Type{
		Code: "unfinished-migration", Topic: Changes, Blocks: true, Flag: MigrateFlag,
		Doc: "An earlier apply stopped part of the way through a replacement. This one finishes it.",
	}
	Replacement = &Type{
		Code: "replacement", Topic: Changes, Blocks: true, Flag: MigrateFlag,
		Doc: "The broker cannot make this change in place. The message names the fields that force it. Where a policy could do instead, the plan prints it.",
	}
	Redeclare406 = &Type{
		Code: "redeclare-406", Topic: Changes,
		Doc: "Applications that declare the object with its old arguments will be refused, as are those that declare the new ones before the change. Use a policy, or a new name with `renamed_from`.",
	}
	DataLoss = &Type{
		Code: "data-loss", Topic: Changes, Blocks: true, Flag: DataLossFlag,
		Doc: "A queue to prune has messages or consumers, cannot be counted, or is a stream.",
	}
	Bindings = &Type{
		Code: "bindings", Topic: Changes,
		Doc:    "These bindings go with a deleted or replaced object. A migration puts back those that stay.",
		OfMany: "the broker deletes their bindings with them; the migration puts back those that stay",
	}
	Invalid = &Type{
		Code: "invalid", Topic: Changes, Blocks: true,
		Doc: "The broker would refuse the new form of an object that is to be replaced. Correct the file.",
	}
	AtStake = &Type{
		Code: "at-stake", Topic: Changes,
		Doc: "A queue to replace has these messages and consumers, or the consumers of a queue to prune cannot be listed.",
	}
	AutoDeleteCascade = &Type{
		Code: "auto-delete-cascade", Topic: Changes,
		Doc: "An auto-delete exchange loses its last binding, so the broker deletes it. One that the file declares is put back.",
	}
	StillInUse = &Type{
		Code: "still-in-use", Topic: Changes,
		Doc: "An object that stays dead-letters to a pruned exchange or queue, or has the exchange as its alternate.",
	}
	DeadLettersStranded = &Type{
		Code: "dead-letters-stranded", Topic: Changes, Blocks: true, Flag: DataLossFlag,
		Doc: "A queue has messages and a TTL, and its dead letters would no longer reach any queue, or its migration takes its dead-letter exchange away. The queue may be anyone's.",
	}
	PolicyDiscards = &Type{
		Code: "policy-discards", Topic: Changes, Blocks: true, Flag: DataLossFlag,
		Doc: "A policy change would discard messages that are queued now.",
	}
	PolicyTightens = &Type{
		Code: "policy-tightens", Topic: Changes,
		Doc: "A policy change discards nothing now, but puts a queue's messages at risk later.",
	}
	MigrationHoldsMessages = &Type{
		Code: "migration-holds-messages", Topic: Changes, Blocks: true,
		Doc: "A policy change could discard what an unfinished migration holds. Finish that first.",
	}
	UnfinishedPolicies = &Type{
		Code: "unfinished-policies", Topic: Changes,
		Doc: "An earlier apply was cut off while it wrote policies, so one may be listed and not in effect. This one has the broker apply them all again.",
	}
	HashRingChanges = &Type{
		Code: "hash-ring-changes", Topic: Changes,
		Doc: "The ring of a consistent-hash exchange is rebuilt, so keys may go to other queues afterwards.",
	}
	HashWeightIgnored = &Type{
		Code: "hash-weight-ignored", Topic: Changes,
		Doc: "A destination has several bindings from one consistent-hash exchange, and only one weight counts. Keep one binding, with the sum.",
	}
	UnfinishedWeight = &Type{
		Code: "unfinished-weight", Topic: Changes,
		Doc: "An earlier apply was cut off while it changed a weight on a consistent-hash exchange. This one finishes that.",
	}
)

// The hazards of replacing a queue.
var (
	Stream = &Type{
		Code: "stream", Topic: QueueMigration, Blocks: true,
		Doc: "The old queue is a stream, whose offsets and history would not survive. Declare a new one under another name.",
	}
	AutoDelete = &Type{
		Code: "auto-delete", Topic: QueueMigration, Blocks: true,
		Doc: "The old queue is auto-delete, so it would go with its messages when a consumer leaves.",
	}
	Alarm = &Type{
		Code: "alarm", Topic: QueueMigration, Blocks: true,
		Doc: "The broker has a memory or disk alarm, and would block the move.",
	}
	Consumers = &Type{
		Code: "consumers", Topic: QueueMigration, Blocks: true, Flag: CancelConsumersFlag, MayWarn: true,
		Doc: "The queue has consumers or unacknowledged messages. It only warns where the broker lists no consumers.",
	}
	Uncounted = &Type{
		Code: "uncounted", Topic: QueueMigration, Blocks: true,
		Doc: "The broker gives no message count for the queue, as when its node is down.",
	}
	BacklogOverLimit = &Type{
		Code: "backlog-over-limit", Topic: QueueMigration, Blocks: true,
		Doc: "The backlog is over the new length limit, under any policy that may apply.",
	}
	BacklogBytes = &Type{
		Code: "backlog-bytes", Topic: QueueMigration,
		Doc: "The new queue has a limit in bytes. The backlog is measured before it moves, and the migration is called off if it does not fit.",
	}
	BacklogExpires = &Type{
		Code: "backlog-expires", Topic: QueueMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "The queue has messages, and its new form has a TTL of 0 with no dead-letter exchange, or a new or shorter `expires`.",
	}
	TTLRestarts = &Type{
		Code: "ttl-restarts", Topic: QueueMigration,
		Doc: "The TTL of the messages in the backlog starts again in the new queue.",
	}
	DefaultExchangePublisher = &Type{
		Code: "default-exchange-publisher", Topic: QueueMigration, Blocks: true, Flag: DisconnectFlag,
		Doc: "A declared publisher sends by name to the queue, or to one that must be held still for it. With `" + DataLossFlag + "` instead, the backlog is still moved, but what comes that way around the delete is lost.",
	}
	DefaultExchangeDeadLetters = &Type{
		Code: "default-exchange-dead-letters", Topic: QueueMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "Another queue's dead letters reach the queue by its name, and that one cannot be held still. What dies during the swap is lost.",
	}
	OperatorPolicy = &Type{
		Code: "operator-policy", Topic: QueueMigration, Blocks: true,
		Doc: "An operator policy would let the holding queues discard messages. Have its pattern pass over names that start with `" + facts.OwnPrefix + "`.",
	}
	MessagesConverted = &Type{
		Code: "messages-converted", Topic: QueueMigration,
		Doc: "MQTT or AMQP 1.0 clients are connected, and their messages would move as AMQP 0-9-1, which drops some properties.",
	}
	UndeclaredPublishers = &Type{
		Code: "undeclared-publishers", Topic: QueueMigration,
		Doc: "A publisher that the file does not declare may send to the queue by its name. What it sends in the instant of the swap is lost, unless clients are disconnected.",
	}
)

// The hazards of replacing an exchange.
var (
	DeadLettersInGap = &Type{
		Code: "dead-letters-in-gap", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "The named queue dead-letters into the exchange, other than at least once, and cannot be held still. So what dies during the swap is lost.",
	}
	AlternateInGap = &Type{
		Code: "alternate-in-gap", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "The exchange is the alternate of the named one, whose unroutable messages are lost during the swap.",
	}
	ExclusiveBindings = &Type{
		Code: "exclusive-bindings", Topic: ExchangeMigration, Blocks: true,
		Doc: "The exchange is bound to a queue that belongs to a connection or a plugin.",
	}
	BindingInvalid = &Type{
		Code: "binding-invalid", Topic: ExchangeMigration, Blocks: true,
		Doc: "A binding that stays does not suit the exchange's new type.",
	}
	AlternateExchange = &Type{
		Code: "alternate-exchange", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "Its `alternate-exchange` argument names one that is shared or is no fanout. Messages sent during the swap would go there instead of to their queues.",
	}
	AlternateCopies = &Type{
		Code: "alternate-copies", Topic: ExchangeMigration,
		Doc: "Its alternate exchange may get copies of messages that are published during the swap.",
	}
	PublishersInterrupted = &Type{
		Code: "publishers-interrupted", Topic: ExchangeMigration,
		Doc: "A publisher that sends while the exchange is missing has its channel closed, and must resend what was not confirmed.",
	}
)

// The hazards of replacing either.
var (
	BindingUnreadable = &Type{
		Code: "binding-unreadable", Topic: AnyMigration, Blocks: true,
		Doc: "A binding may match on a void or binary value, which the management API cannot copy.",
	}
	ExchangeTypeUnknown = &Type{
		Code: "exchange-type-unknown", Topic: AnyMigration, Blocks: true,
		Doc: "A plugin's exchange type is involved whose routing is not known.",
	}
	PolicyTie = &Type{
		Code: "policy-tie", Topic: AnyMigration, Blocks: true,
		Doc: "The migration must repeat the object's policy in a temporary one, and policies that differ are tied. Give one a higher priority.",
	}
	NeedsPolicymaker = &Type{
		Code: "needs-policymaker", Topic: AnyMigration, Blocks: true,
		Doc: "The migration needs a temporary policy, and the account lacks the `policymaker` tag.",
	}
	HeldStill = &Type{
		Code: "held-still", Topic: AnyMigration,
		Doc:    "Other queues dead-letter to the object in a way that cannot be diverted. Their messages are set aside for the swap and put back, so their consumers wait and their times to live start again.",
		OfMany: "the queues that dead-letter to them are held still meanwhile, so their consumers wait and their times to live start again; --output json names them",
	}
	ClientsDisconnected = &Type{
		Code: "clients-disconnected", Topic: AnyMigration,
		Doc: "These are the connections that `" + DisconnectFlag + "` closes. What they hold unacknowledged is delivered again.",
	}
	DisconnectDiscards = &Type{
		Code: "disconnect-discards", Topic: AnyMigration, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "The named queue, which may be anyone's, or a shovel with the named source, loses messages when clients are disconnected. It only warns without `" + DisconnectFlag + "`, and for an empty queue that goes with its client.",
	}
	NeedsAdministrator = &Type{
		Code: "needs-administrator", Topic: AnyMigration, Blocks: true,
		Doc: "`" + DisconnectFlag + "` is given, and the account lacks the `administrator` tag.",
	}
)

// The hazards of renaming a queue, beside those of replacing one.
var (
	Rename = &Type{
		Code: "rename", Topic: Renaming, Blocks: true, Flag: MigrateFlag,
		Doc: "Another queue has this one as its `renamed_from`. Its messages and bindings move there, and it is deleted.",
	}
	RenameTarget = &Type{
		Code: "rename-target", Topic: Renaming, Blocks: true, MayWarn: true,
		Doc: "The queue with the new name exists already. It blocks if that is to be replaced, and warns if both are bound to one exchange and so may hold copies of the same messages.",
	}
	OldNameInUse = &Type{
		Code: "old-name-in-use", Topic: Renaming, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A declared publisher or a queue's dead letters would go on using the old name, and be lost. It warns of publishers that the file does not declare.",
	}
)

// The hazards of shovels and federation.
var (
	LinkEnd = &Type{
		Code: "link-end", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A shovel or a federation upstream depends on an object that is deleted or replaced. It only warns where the link carries on by itself.",
	}
	Federated = &Type{
		Code: "federated", Topic: Links, Blocks: true, Flag: DataLossFlag,
		Doc: "The object is federated, and what its links bring or hold while it is gone is lost.",
	}
	FederationRestarts = &Type{
		Code: "federation-restarts", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A change restarts an exchange's federation links, which deletes their queues upstream. A policy does that to its exchanges, an upstream to every upstream of its name in any vhost, and a set to all. It only warns where the queues are kept.",
	}
	FederationStops = &Type{
		Code: "federation-stops", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A change of a policy, or the deletion of an upstream, ends an object's federation. It only warns where that is plainly meant and the messages stay upstream.",
	}
	LinksUnread = &Type{
		Code: "links-unread", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "The account cannot see all shovels and upstreams. It blocks an apply that can see none, if the broker has the shovel plugin.",
	}
	ShovelStops = &Type{
		Code: "shovel-stops", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A running shovel is restarted or deleted, or its user is cut off. It blocks if the shovel holds the only copy of messages, as one from an exchange does, and one that does not wait for confirms. The flag takes the shovel's name.",
	}
	ShovelDrains = &Type{
		Code: "shovel-drains", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A shovel starts to take from a queue that has messages or consumers, or to send those messages elsewhere. It blocks if a destination on this broker may drop them. The flag takes the queue's name.",
	}
	CredentialsDropped = &Type{
		Code: "credentials-dropped", Topic: Links,
		Doc: "An end of a link moves to a URI that has no credentials. Those of the old place are not sent to another, and the broker forgets them.",
	}
	PluginMissing = &Type{
		Code: "plugin-missing", Topic: Links, Blocks: true, MayWarn: true,
		Doc: "The change needs the shovel or the federation plugin, which the broker lacks. It only warns where a plan cannot tell; apply then asks the broker before its first change.",
	}
)

// The hazards of users, permissions and limits.
var (
	Lockout = &Type{
		Code: "lockout", Topic: Access, Blocks: true,
		Doc: "The account in use would lose its password, its `administrator` tag, its connections or the permissions that the lock needs. Make that change with another administrator's account.",
	}
	LastAdministrator = &Type{
		Code: "last-administrator", Topic: Access, Blocks: true,
		Doc: "None of the broker's own users would be left with the `administrator` tag and a password.",
	}
	PermissionInUse = &Type{
		Code: "permission-in-use", Topic: Access, Blocks: true, Flag: RevokeFlag, MayWarn: true,
		Doc: "A user loses a permission that a declared publisher needs, or that its connected clients may be using. It only warns where no present exchange or queue is affected.",
	}
	PasswordInUse = &Type{
		Code: "password-in-use", Topic: Access,
		Doc: "A user's password changes while clients are connected. They stay connected, and need the new one to connect again.",
	}
	NoPassword = &Type{
		Code: "no-password", Topic: Access,
		Doc: "A user is created without a password, so only a certificate can log it in.",
	}
	LimitReached = &Type{
		Code: "limit-reached", Topic: Access,
		Doc: "A new limit is reached already. What exists stays, and the broker refuses any more.",
	}
)
