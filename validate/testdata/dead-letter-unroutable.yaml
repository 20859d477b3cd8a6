vhost: keys
exchanges:
  orders: {type: topic}
  dlx: {type: topic}
  empty: {type: fanout}
  theirs: {type: direct, external: true}
  rescued: {type: direct, alternate_exchange: amq.fanout}
queues:
  set-key:
    dead_letter: {exchange: dlx, routing_key: dead.ordr} # want error dead-letter-unroutable /set-key and same-key .* nearest binding is dlx -> dead .dead.order/
  same-key:
    dead_letter: {exchange: dlx, routing_key: dead.ordr}
  silenced:
    dead_letter: {exchange: dlx, routing_key: nowhere}
    lint_ignore: [dead-letter-unroutable]
  inherited:
    dead_letter: {exchange: dlx} # want error dead-letter-unroutable /keep their own key/
    bindings: [{exchange: orders, key: invoice.*}]
  some:
    dead_letter: {exchange: dlx} # want warning dead-letter-unroutable /some dead letters of some .* key order.created.eu/
    bindings: [{exchange: orders, key: "order.*.#"}]
  all:
    dead_letter: {exchange: dlx}
    bindings: [{exchange: orders, key: order.*}]
  first:
    dead_letter: {exchange: empty, routing_key: a} # want error dead-letter-unroutable /first and second .* has no bindings/
  second:
    dead_letter: {exchange: empty, routing_key: b}
  to-external:
    dead_letter: {exchange: theirs}
  to-alternate:
    dead_letter: {exchange: rescued}
  dead:
    bindings: [{exchange: dlx, keys: [dead.order, order.*]}, {exchange: amq.fanout}]
---
# A declared publisher narrows what a wide binding lets in.
vhost: declared
exchanges:
  orders: {type: topic}
  dlx: {type: direct}
queues:
  billing:
    dead_letter: {exchange: dlx}
    bindings: [{exchange: orders, key: "#"}]
  billing.dead:
    bindings: [{exchange: dlx, key: order.paid}]
publishers:
  checkout: {exchange: orders, keys: [order.paid]}
---
# The key that one hop sets is the key that the next one inherits.
vhost: two-hops
queues:
  work:
    dead_letter: {exchange: amq.fanout, routing_key: failed}
  work.wait:
    message_ttl: 5s
    dead_letter: {exchange: amq.direct} # want error dead-letter-unroutable /routes key failed/
    bindings: [{exchange: amq.fanout}]
  other:
    bindings: [{exchange: amq.direct, key: work}]
---
vhost: by-reason
queues:
  work:
    message_ttl: 5s
    consumed: true
    dead_letter: {exchange: amq.match} # want warning dead-letter-unroutable
  late:
    bindings: [{exchange: amq.match, match: all-with-x, headers: {x-first-death-reason: expired}}]
---
# The keys behind an exchange of unknown type are not known.
vhost: opaque
exchanges:
  theirs: {external: true}
queues:
  work:
    dead_letter: {exchange: amq.direct}
    bindings: [{exchange: theirs, key: job}]
  dead:
    bindings: [{exchange: amq.direct, key: job}]
---
vhost: work-queue-with-a-ttl
queues:
  jobs:
    message_ttl: 1m
    dead_letter: {exchange: amq.direct} # want warning dead-letter-unroutable /consumed: false/
    bindings: [{exchange: amq.fanout}]
  kept:
    bindings: [{exchange: amq.direct, key: failed}]
