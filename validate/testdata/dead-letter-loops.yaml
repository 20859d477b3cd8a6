vhost: cycles
queues:
  a:
    message_ttl: 1s
    dead_letter: {queue: b} # want error dead-letter-cycle /a .TTL of 1s. -> b .TTL of 2s. -> a/
  b:
    message_ttl: 2s
    dead_letter: {queue: a}
  itself:
    message_ttl: 1s
    dead_letter: {queue: itself} # want error dead-letter-cycle
  capped:
    max_length: 10
    dead_letter: {queue: capped.wait} # want warning dead-letter-cycle /length limit of 10/ # want info retry-unbounded
  capped.wait:
    message_ttl: 5s
    dead_letter: {queue: capped}
  slow:
    message_ttl: 1h
    dead_letter: {queue: slow.hold} # want warning dead-letter-cycle # want info retry-unbounded
  slow.hold:
    message_ttl: 5s
    consumed: false
    dead_letter: {queue: slow}
---
vhost: default-limit
queues:
  one:
    type: quorum
    dead_letter: {exchange: amq.fanout, routing_key: one} # want warning dead-letter-cycle /default delivery limit of 20.*likewise for two/ # want info retry-unbounded /likewise for two and sound/
  two:
    type: quorum
    dead_letter: {exchange: amq.fanout, routing_key: two}
  sound:
    type: quorum
    delivery_limit: unlimited
    dead_letter: {exchange: amq.fanout, routing_key: sound}
  wait:
    message_ttl: 5s
    dead_letter: {exchange: ""}
    bindings: [{exchange: amq.fanout}]
---
vhost: no-default-limit
rabbitmq: "3.13"
queues:
  work:
    type: quorum
    dead_letter: {queue: wait} # want info retry-unbounded
  wait:
    message_ttl: 5s
    dead_letter: {queue: work}
---
vhost: hot
queues:
  work:
    dead_letter: {exchange: amq.fanout}
  work.dead:
    type: quorum
    dead_letter: {exchange: amq.fanout} # want warning dead-letter-hot-loop
    bindings: [{exchange: amq.fanout}]
  eager:
    dead_letter: {queue: eager.wait} # want warning dead-letter-hot-loop /TTL of 0s/
  eager.wait:
    message_ttl: 0
    dead_letter: {queue: eager}
---
vhost: duplicates
queues:
  billing:
    dead_letter: {queue: wait} # want info retry-unbounded # want warning dead-letter-duplicates /gives audit another copy/
    bindings: [{exchange: amq.topic, key: order.*}]
  audit:
    bindings: [{exchange: amq.topic, key: "*.paid"}]
  wait:
    message_ttl: 5s
    dead_letter: {exchange: amq.topic, routing_key: order.paid}
---
vhost: capped-by-an-operator
queues:
  work:
    dead_letter: {queue: wait} # want warning dead-letter-cycle /length limit of 9 from operator policy "cap"/ # want info retry-unbounded
  wait: {message_ttl: 5s, dead_letter: {queue: work}}
operator_policies:
  cap: {pattern: ".*", apply_to: queues, definition: {max-length: 9}}
