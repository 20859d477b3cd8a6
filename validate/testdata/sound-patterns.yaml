# Nothing here may get a warning or an error.
vhost: shared-wait-queue
exchanges:
  retry: {type: fanout}
  work: {type: direct}
queues:
  wait:
    message_ttl: 30s
    dead_letter: {exchange: work}
    bindings: [{exchange: retry}]
  email:
    dead_letter: {exchange: retry}
    bindings: [{exchange: work, key: email}]
  sms:
    dead_letter: {exchange: retry}
    bindings: [{exchange: work, key: sms}]
---
vhost: delay-queue
exchanges:
  later: {type: topic}
  now: {type: topic}
queues:
  hold:
    message_ttl: 5m
    dead_letter: {exchange: now}
    bindings: [{exchange: later, key: "#"}]
  reminders:
    type: quorum
    dead_letter: {queue: reminders.dead}
    bindings: [{exchange: now, key: reminder.*}]
  reminders.dead: {}
---
vhost: loop-only-if-keys-are-ignored
queues:
  first:
    message_ttl: 1s
    dead_letter: {exchange: amq.direct, routing_key: second}
    bindings: [{exchange: amq.direct, key: first}]
  second:
    message_ttl: 1s
    dead_letter: {exchange: amq.direct, routing_key: last}
    bindings: [{exchange: amq.direct, key: second}]
  last:
    bindings: [{exchange: amq.direct, key: last}]
---
vhost: loop-only-if-inherited-keys-are-ignored
exchanges:
  left: {type: topic}
  right: {type: topic}
queues:
  a:
    message_ttl: 1s
    dead_letter: {exchange: right}
    bindings: [{exchange: left, key: a.*}]
  b:
    message_ttl: 1s
    dead_letter: {exchange: left}
    bindings: [{exchange: right, key: b.*}]
  end:
    bindings: [{exchange: right, key: a.*}, {exchange: left, key: b.*}]
---
vhost: retry-by-a-private-key
queues:
  billing:
    dead_letter: {queue: billing.wait}
    bindings: [{exchange: amq.topic, keys: [order.*, retry.billing]}]
  shipping:
    bindings: [{exchange: amq.topic, key: order.*}]
  retry-log:
    bindings: [{exchange: amq.topic, key: retry.*}]
  billing.wait:
    message_ttl: 5s
    dead_letter: {exchange: amq.topic, routing_key: retry.billing}
publishers:
  checkout: {exchange: amq.topic, keys: [order.paid]}
---
vhost: replay-by-rejecting
queues:
  work:
    dead_letter: {queue: work.dlq}
  work.dlq:
    dead_letter: {queue: work}
---
vhost: someone-elses
exchanges:
  theirs: {type: topic, external: true}
  ours: {type: topic, alternate_exchange: theirs}
queues:
  listener:
    bindings: [{exchange: theirs, key: their.key}]
  their-queue: {external: true}
  work:
    dead_letter: {queue: their-queue}
publishers:
  us: {exchange: theirs, keys: [our.key]}
