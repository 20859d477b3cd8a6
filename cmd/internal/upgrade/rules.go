package upgrade

import (
	"github.com/rmqtopo/rmqtopo/internal/upgraderule"
	"github.com/rmqtopo/rmqtopo/validate"
)

// Rules returns those that only upgrade-check runs.
func Rules() []validate.Rule {
	return []validate.Rule{mirroringRule, deliveryLimitRule, settingRule, behaviourRule, pathRule, blockedRule, uncheckedRule}
}

var mirroringRule = validate.Rule{
	Name:     upgraderule.Mirroring,
	Severity: validate.Error,
	Summary:  "In `upgrade-check`: mirrored classic queues stop being replicated, and their policy is refused.",
	Doc: `From RabbitMQ 4.0 a classic queue lives on one node. A policy with ha-* keys can no longer be set, and a definitions
import stops at it. Even if that policy matches nothing, it stops a rolling upgrade: the first new node fails to
start. A single node, or a cluster that is stopped as a whole, starts with its queues, messages and policies. The
policy's other keys still apply. A policy with ha-* keys does not match quorum queues or streams. So if you only
remove those keys, the rest of the policy can start to apply to such queues.`,
	Bad: `rabbitmq: '3.13'
queues:
  orders: {}
policies:
  ha: {pattern: '.*', definition: {ha-mode: all}}
`,
	Good: `rabbitmq: '3.13'
queues:
  orders: {type: quorum, delivery_limit: unlimited}
`,
}

var deliveryLimitRule = validate.Rule{
	Name:     upgraderule.DeliveryLimit,
	Severity: validate.Error,
	Summary:  "In `upgrade-check`: a quorum queue gains a delivery limit, past which messages are lost.",
	Doc: `From RabbitMQ 4.0 a quorum queue that states no limit has a limit of 20, even if it was there before the upgrade. A
requeue, a closed channel and a look in the management UI all count as deliveries. A policy lifts the limit without
replacing the queue. Use 2147483647 there: 3.13 refuses -1 in a policy, and as an argument -1 makes it drop a message
at its first requeue. The finding is info if the messages go to a dead-letter queue.`,
	Bad: `rabbitmq: '3.13'
queues:
  error: {type: quorum}
`,
	Good: `rabbitmq: '3.13'
queues:
  error: {type: quorum}
policies:
  unlimited-deliveries: {pattern: ^error$, apply_to: quorum_queues, definition: {delivery-limit: 2147483647}}
`,
}

var settingRule = validate.Rule{
	Name:     upgraderule.Setting,
	Severity: validate.Warning,
	Summary:  "In `upgrade-check`: the same arguments and policies give a queue other settings.",
	Doc: `Versions differ in which queue types a policy key suits, in whether an argument or a policy wins, and in what
a value means. It is an error if a queue gets a tighter TTL, expiry or length limit, or loses its dead-letter
exchange, and info if nothing changes for its messages.`,
	Bad: `rabbitmq: '3.13'
queues:
  jobs: {type: classic}
policies:
  spread: {pattern: '.*', apply_to: queues, definition: {queue-leader-locator: balanced, max-length: 1000}}
`,
	Good: `rabbitmq: '3.13'
queues:
  jobs: {type: classic}
policies:
  spread: {pattern: '.*', apply_to: quorum_queues, definition: {queue-leader-locator: balanced, max-length: 1000}}
`,
}

var behaviourRule = validate.Rule{
	Name:     upgraderule.Behaviour,
	Severity: validate.Warning,
	Summary:  "In `upgrade-check`: the broker treats a queue differently, though its settings stay the same.",
	Doc: `The finding is a warning if a delivery limit, a size limit or a consumer timeout that you chose will work differently.
It is info if the effect depends on what applications do, such as setting a priority. A topology does not show that.`,
	Bad: `rabbitmq: '4.2'
queues:
  jobs: {type: classic}
policies:
  patience: {pattern: ^jobs$, definition: {consumer-timeout: 60000}}
`,
	Good: `rabbitmq: '4.2'
queues:
  jobs: {type: quorum}
policies:
  patience: {pattern: ^jobs$, definition: {consumer-timeout: 60000}}
`,
}

var pathRule = validate.Rule{
	Name:     upgraderule.Path,
	Severity: validate.Warning,
	Summary:  "In `upgrade-check`: RabbitMQ cannot go from the one version to the other in a single step.",
	Doc: `In place, 4.0 to 4.2 can be reached from 3.13 or later, and 4.3 only from 4.2. The other findings compare today's
version with the target, so they hold for a move to a new cluster too.`,
}

var blockedRule = validate.Rule{
	Name:     upgraderule.Blocked,
	Severity: validate.Error,
	Summary:  "In `upgrade-check --from-broker`: the cluster's feature flags stand in the way of the upgrade.",
	Doc: `Each series requires some flags that earlier ones could run without. A 4.2 node does not start on the data of a 3.13
node that lacked one. A 3.13 cluster that has enabled khepri_db cannot be upgraded in place at all.`,
}

var uncheckedRule = validate.Rule{
	Name:     upgraderule.Unchecked,
	Severity: validate.Error,
	Summary:  "In `upgrade-check --from-broker`: the account may not read something that the upgrade can affect.",
	Doc: `A check that did not see everything does not pass. The account needs permissions in each vhost, and the pattern ^$ is
enough. It needs the policymaker tag to read shovels, and the administrator tag to read topic permissions. Each is
read only if the upgrade affects it.`,
}
