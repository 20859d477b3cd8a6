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
		Doc: "An earlier apply stopped in the middle of a migration. This apply finishes it.",
	}
	Replacement = &Type{
		Code: "replacement", Topic: Changes, Blocks: true, Flag: MigrateFlag,
		Doc: "The broker cannot make this change in place, so the object must be replaced. The message names the fields that force it. If a policy could make the change, the plan prints that policy.",
	}
	Redeclare406 = &Type{
		Code: "redeclare-406", Topic: Changes,
		Doc: "Applications that declare the object get a 406: with the old arguments after the change, and with the new arguments before it. Use a policy, or a new name with `renamed_from`.",
	}
	DataLoss = &Type{
		Code: "data-loss", Topic: Changes, Blocks: true, Flag: DataLossFlag,
		Doc: "A queue to prune has messages or consumers, cannot be counted, or is a stream.",
	}
	Bindings = &Type{
		Code: "bindings", Topic: Changes,
		Doc:    "The broker deletes these bindings with the object. A migration puts back the bindings that are to stay.",
		OfMany: "the broker deletes their bindings with them; the migration puts back those that stay",
	}
	Invalid = &Type{
		Code: "invalid", Topic: Changes, Blocks: true,
		Doc: "The broker would refuse the new form of an object that is to be replaced. Correct the file.",
	}
	AtStake = &Type{
		Code: "at-stake", Topic: Changes,
		Doc: "Says how many messages and consumers a queue to replace has. For a queue to prune, it says that the consumers cannot be listed.",
	}
	AutoDeleteCascade = &Type{
		Code: "auto-delete-cascade", Topic: Changes,
		Doc: "An auto-delete exchange loses its last binding, so the broker deletes it. If the file declares the exchange, apply puts it back.",
	}
	StillInUse = &Type{
		Code: "still-in-use", Topic: Changes,
		Doc: "A remaining object still sends its dead letters or unroutable messages to an exchange or queue that is pruned.",
	}
	DeadLettersStranded = &Type{
		Code: "dead-letters-stranded", Topic: Changes, Blocks: true, Flag: DataLossFlag,
		Doc: "A queue has messages and a TTL, and those that expire would be lost. Either its dead letters would reach no queue, or its migration removes its dead-letter exchange. The queue need not be in the file.",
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
		Doc: "A policy change could discard messages that an unfinished migration has set aside. Finish the migration first.",
	}
	UnfinishedPolicies = &Type{
		Code: "unfinished-policies", Topic: Changes,
		Doc: "An earlier apply was cut off while it wrote policies, so a policy may be listed but not in effect. This apply makes the broker apply all policies again.",
	}
	HashRingChanges = &Type{
		Code: "hash-ring-changes", Topic: Changes,
		Doc: "The ring of a consistent-hash exchange is rebuilt, so keys may go to other queues afterwards.",
	}
	HashWeightIgnored = &Type{
		Code: "hash-weight-ignored", Topic: Changes,
		Doc: "A destination has several bindings from one consistent-hash exchange, and only one weight counts. Keep one binding, with the sum of the weights.",
	}
	UnfinishedWeight = &Type{
		Code: "unfinished-weight", Topic: Changes,
		Doc: "An earlier apply was cut off while it changed a weight on a consistent-hash exchange. This apply finishes the change.",
	}
)

// The hazards of replacing a queue.
var (
	Stream = &Type{
		Code: "stream", Topic: QueueMigration, Blocks: true,
		Doc: "The old queue is a stream, whose offsets and history would not survive. Declare a new queue under another name.",
	}
	AutoDelete = &Type{
		Code: "auto-delete", Topic: QueueMigration, Blocks: true,
		Doc: "The old queue is auto-delete, so the broker would delete it with its messages when a consumer leaves.",
	}
	Alarm = &Type{
		Code: "alarm", Topic: QueueMigration, Blocks: true,
		Doc: "The broker has a memory or disk alarm, and would block the move.",
	}
	Consumers = &Type{
		Code: "consumers", Topic: QueueMigration, Blocks: true, Flag: CancelConsumersFlag, MayWarn: true,
		Doc: "The queue has consumers or unacknowledged messages. It only warns if the broker cannot list consumers, as without its metrics collector.",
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
		Doc: "The new form could discard the queue's messages. It has a TTL of 0 with no dead-letter exchange, or a new or shorter `expires`.",
	}
	TTLRestarts = &Type{
		Code: "ttl-restarts", Topic: QueueMigration,
		Doc: "The TTL of the messages in the backlog starts again in the new queue.",
	}
	DefaultExchangePublisher = &Type{
		Code: "default-exchange-publisher", Topic: QueueMigration, Blocks: true, Flag: DisconnectFlag,
		Doc: "A declared publisher sends through the default exchange to this queue, or to a queue that must be emptied with it. With `" + DataLossFlag + "` instead, the backlog is still moved, but what that publisher sends during the replacement can be lost.",
	}
	DefaultExchangeDeadLetters = &Type{
		Code: "default-exchange-dead-letters", Topic: QueueMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "Another queue dead-letters to this queue by name, and cannot be emptied for the migration. Dead letters that come while this queue is missing are lost.",
	}
	OperatorPolicy = &Type{
		Code: "operator-policy", Topic: QueueMigration, Blocks: true,
		Doc: "An operator policy could discard messages from the migration's temporary queues. Change its pattern to exclude names that start with `" + facts.OwnPrefix + "`.",
	}
	MessagesConverted = &Type{
		Code: "messages-converted", Topic: QueueMigration,
		Doc: "MQTT or AMQP 1.0 clients are connected, and their messages would move as AMQP 0-9-1, which drops some properties.",
	}
	UndeclaredPublishers = &Type{
		Code: "undeclared-publishers", Topic: QueueMigration,
		Doc: "A publisher that the file does not declare may send to the queue through the default exchange. What it sends while the queue is missing is lost, unless you give `" + DisconnectFlag + "`.",
	}
)

// The hazards of replacing an exchange.
var (
	DeadLettersInGap = &Type{
		Code: "dead-letters-in-gap", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "The named queue dead-letters into this exchange at most once, and cannot be emptied for the migration. Dead letters that come while the exchange is missing are lost.",
	}
	AlternateInGap = &Type{
		Code: "alternate-in-gap", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "This exchange is the alternate of the named exchange. What the named exchange cannot route is lost while its alternate is missing.",
	}
	ExclusiveBindings = &Type{
		Code: "exclusive-bindings", Topic: ExchangeMigration, Blocks: true,
		Doc: "The exchange is bound to a queue that belongs to a connection or a plugin. Only that owner can bind it again, so disconnect those clients first.",
	}
	BindingInvalid = &Type{
		Code: "binding-invalid", Topic: ExchangeMigration, Blocks: true,
		Doc: "The exchange's new type does not accept a binding that is to stay.",
	}
	AlternateExchange = &Type{
		Code: "alternate-exchange", Topic: ExchangeMigration, Blocks: true, Flag: DataLossFlag,
		Doc: "The exchange's `alternate-exchange` argument names an exchange that is shared or is not a fanout. Messages sent during the replacement would go there instead of to their queues.",
	}
	AlternateCopies = &Type{
		Code: "alternate-copies", Topic: ExchangeMigration,
		Doc: "The exchange's alternate may get copies of messages that are published during the replacement.",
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
		Doc: "The migration involves a plugin's exchange type, and rmqtopo does not know how that type routes.",
	}
	PolicyTie = &Type{
		Code: "policy-tie", Topic: AnyMigration, Blocks: true,
		Doc: "The migration must copy the object's policy into a temporary policy, but several different policies are tied. Give one a higher priority.",
	}
	NeedsPolicymaker = &Type{
		Code: "needs-policymaker", Topic: AnyMigration, Blocks: true,
		Doc: "The migration needs a temporary policy, and the account lacks the `policymaker` tag.",
	}
	HeldStill = &Type{
		Code: "held-still", Topic: AnyMigration,
		Doc:    "Other queues dead-letter to the object in a way that cannot be diverted. Their messages are set aside during the replacement, and then put back. So their consumers wait, and their TTLs start again.",
		OfMany: "the queues that dead-letter to them are held still meanwhile: their messages are set aside, so consumers wait and TTLs start again; --output json names them",
	}
	ClientsDisconnected = &Type{
		Code: "clients-disconnected", Topic: AnyMigration,
		Doc: "Lists the connections that `" + DisconnectFlag + "` closes. Their unacknowledged messages are delivered again.",
	}
	DisconnectDiscards = &Type{
		Code: "disconnect-discards", Topic: AnyMigration, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "Disconnecting clients would lose messages from the named queue, or from a shovel with the named source. The queue need not be in the file. It only warns without `" + DisconnectFlag + "`, or for an empty queue that is deleted with its client.",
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
		Doc: "Another queue names this queue in `renamed_from`. This queue's messages and bindings move there, and it is deleted.",
	}
	RenameTarget = &Type{
		Code: "rename-target", Topic: Renaming, Blocks: true, MayWarn: true,
		Doc: "A queue with the new name exists already. It blocks if that queue must itself be replaced. It warns if both queues are bound to the same exchange, as they may hold copies of the same messages.",
	}
	OldNameInUse = &Type{
		Code: "old-name-in-use", Topic: Renaming, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A declared publisher or another queue's dead letters would still use the old name, so those messages would be lost. It also warns that undeclared publishers may do so.",
	}
)

// The hazards of shovels and federation.
var (
	LinkEnd = &Type{
		Code: "link-end", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A shovel or a federation upstream depends on an object that is deleted or replaced. It only warns if the shovel or upstream carries on by itself.",
	}
	Federated = &Type{
		Code: "federated", Topic: Links, Blocks: true, Flag: DataLossFlag,
		Doc: "The object is federated. Messages that its federation links hold, or bring while it is missing, are lost.",
	}
	FederationRestarts = &Type{
		Code: "federation-restarts", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "The change restarts an exchange's federation links, which deletes their queues upstream. Changing a policy restarts the links of its exchanges. Changing an upstream restarts those of every upstream with that name, in any vhost. Changing a set restarts all links. It only warns if `resource-cleanup-mode: never` keeps the queues.",
	}
	FederationStops = &Type{
		Code: "federation-stops", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A policy change or a deleted upstream ends an object's federation. For a queue it only warns. For an exchange it blocks, unless the messages stay upstream and you changed the federating policy itself or deleted the upstream.",
	}
	LinksUnread = &Type{
		Code: "links-unread", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "The account cannot see all shovels and upstreams. It blocks an apply if the account can see none and the broker has the shovel plugin. Give the account the `policymaker` tag.",
	}
	ShovelStops = &Type{
		Code: "shovel-stops", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A running shovel is restarted or deleted, or its user is cut off. It blocks if the shovel takes from an exchange or does not wait for confirms, as it then holds the only copy of messages. The flag takes the shovel's name.",
	}
	ShovelDrains = &Type{
		Code: "shovel-drains", Topic: Links, Blocks: true, Flag: DataLossFlag, MayWarn: true,
		Doc: "A shovel starts to take from a queue that has messages or consumers, or to send those messages elsewhere. It blocks if a destination on this broker may drop them. The flag takes the queue's name.",
	}
	CredentialsDropped = &Type{
		Code: "credentials-dropped", Topic: Links,
		Doc: "A shovel or an upstream moves to a URI that has no credentials. The old credentials are not sent to the new address, and the broker forgets them.",
	}
	PluginMissing = &Type{
		Code: "plugin-missing", Topic: Links, Blocks: true, MayWarn: true,
		Doc: "The change needs the shovel or the federation plugin, which the broker lacks. It only warns if the plan cannot tell. Apply then asks the broker before its first change.",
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
		Doc: "A user loses a permission that a declared publisher needs, or that its connected clients may be using. It only warns if no existing exchange or queue is affected.",
	}
	PasswordInUse = &Type{
		Code: "password-in-use", Topic: Access,
		Doc: "A user's password changes while clients are connected. They stay connected, and need the new password to connect again.",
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
