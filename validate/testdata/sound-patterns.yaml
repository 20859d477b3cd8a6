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
---
vhost: retry-with-neutral-names
exchanges: {a: {type: topic}, b: {type: topic}}
queues:
  q1: {dead_letter: {exchange: b}, bindings: [{exchange: a, key: order.*}]}
  q2: {message_ttl: 5s, dead_letter: {exchange: a}, bindings: [{exchange: b, key: "#"}]}
publishers: {p: {exchange: a, keys: [order.*]}}
---
vhost: quorum-retry
defaults: {queue: {type: quorum}}
exchanges: {a: {type: topic}, b: {type: fanout}}
queues:
  q1: {delivery_limit: unlimited, dead_letter: {exchange: b}, bindings: [{exchange: a, key: order.*}]}
  q2: {message_ttl: 5s, dead_letter: {exchange: a}, bindings: [{exchange: b}]}
---
vhost: retry-by-policy
exchanges: {a: {type: direct}, b: {type: direct}}
queues:
  q1: {bindings: [{exchange: a, key: k}]}
  q2: {bindings: [{exchange: b, key: k}]}
policies:
  p1: {pattern: ^q1$, definition: {dead-letter-exchange: b}}
  p2: {pattern: ^q2$, definition: {dead-letter-exchange: a, message-ttl: 5000}}
---
vhost: retry-on-one-exchange
exchanges: {a: {type: direct}}
queues:
  q1: {dead_letter: {exchange: a, routing_key: k2}, bindings: [{exchange: a, key: k}]}
  q2: {message_ttl: 5s, dead_letter: {exchange: a, routing_key: k}, bindings: [{exchange: a, key: k2}]}
publishers: {p: {exchange: a, keys: [k]}}
---
vhost: delay-tiers
exchanges: {a: {type: topic}, b: {type: headers}, c: {type: fanout}}
queues:
  q1: {dead_letter: {exchange: c}, bindings: [{exchange: a, key: order.*}]}
  t1: {message_ttl: 5s, dead_letter: {exchange: a}, bindings: [{exchange: b, headers: {tier: 1}}]}
  t2: {message_ttl: 50s, dead_letter: {exchange: a}, bindings: [{exchange: b, headers: {tier: 2}}]}
  z: {bindings: [{exchange: c}]}
---
vhost: delay-per-message-ttl
exchanges: {a: {type: direct}, b: {type: fanout}}
queues:
  q1: {bindings: [{exchange: a, key: k}]}
  orders.delay: {dead_letter: {exchange: a}, bindings: [{exchange: b}]}
---
vhost: delay-into-quorum
defaults: {queue: {type: quorum}}
queues:
  q1: {bindings: [{exchange: amq.direct, key: k}]}
  q2: {message_ttl: 5m, dead_letter: {exchange: amq.direct, routing_key: k}}
---
vhost: delay-into-consumed-quorum
defaults: {queue: {type: quorum}}
queues:
  q1: {consumed: true}
  q2: {message_ttl: 5m, dead_letter: {queue: q1}}
---
vhost: shared-wait-by-name
exchanges: {b: {type: fanout}, a: {type: topic}}
queues:
  q1: {dead_letter: {exchange: b, routing_key: q1}, bindings: [{exchange: a, key: "o.*"}]}
  q2: {dead_letter: {exchange: b, routing_key: q2}, bindings: [{exchange: a, key: "o.*"}]}
  q3: {message_ttl: 5m, dead_letter: {exchange: ""}, bindings: [{exchange: b}]}
publishers: {p: {exchange: a, keys: [o.*]}}
---
vhost: shared-wait-external
exchanges: {a: {type: topic, external: true}, b: {type: fanout}}
queues:
  q1: {dead_letter: {exchange: b}, bindings: [{exchange: a, key: "o.*"}]}
  q2: {dead_letter: {exchange: b}, bindings: [{exchange: a, key: "p.*"}]}
  q3: {message_ttl: 5m, dead_letter: {exchange: a}, bindings: [{exchange: b}]}
---
vhost: alternate-for-all
exchanges: {a: {type: topic}, u: {type: fanout}}
queues:
  q1: {bindings: [{exchange: a, key: "o.*"}]}
  z: {bindings: [{exchange: u}]}
policies: {p: {pattern: ".*", apply_to: exchanges, definition: {alternate-exchange: u}}}
---
vhost: listener-on-a-dead-letter-exchange
exchanges: {a: {type: topic}}
queues:
  w: {bindings: [{exchange: a, key: o.*}], dead_letter: {exchange: a, routing_key: failed}}
  audit: {bindings: [{exchange: a, key: "#"}], type: quorum}
  z: {bindings: [{exchange: a, key: failed}]}
