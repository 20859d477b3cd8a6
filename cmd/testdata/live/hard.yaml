# Tests that are hard to play on a broker. They pass offline and live, on 3.13 and 4.2.
version: 1
vhost: hard

exchanges:
  in: {type: topic, alternate_exchange: spare}
  spare: {type: fanout}
  hidden: {type: fanout, internal: true}
  theirs: {external: true}

queues:
  dead: {}
  spare: {bindings: [{exchange: spare}]}
  log: {type: stream, bindings: [{exchange: in, key: log}]}
  shared: {external: true, bindings: [{exchange: theirs, key: "paid.*"}]}
  fleeting: {auto_delete: true}
  strict: {max_length: 100000, overflow: reject-publish, message_ttl: 1h}
  strict.quorum: {type: quorum, max_length: 5000, overflow: reject-publish, message_ttl: 1m}
  strict.dlx: {max_length: 10, overflow: reject-publish-dlx, dead_letter: {queue: dead}}
  heavy: {max_length_bytes: 1GiB, dead_letter: {queue: dead}}
  brief: {max_length: 10, message_ttl: 1m, dead_letter: {queue: dead}}
  slow: {message_ttl: 7d, dead_letter: {queue: brief}}
  poison: {type: quorum, delivery_limit: 2, message_ttl: 1h, dead_letter: {queue: dead}}
  no.room: {type: quorum, delivery_limit: unlimited, max_length: 0, dead_letter: {queue: dead}}
  careful:
    type: quorum
    message_ttl: 10s
    overflow: reject-publish
    dead_letter: {exchange: amq.direct, routing_key: nowhere, strategy: at-least-once}
  own.room:
    type: quorum
    max_length: 0
    overflow: reject-publish
    dead_letter: {queue: own.room, strategy: at-least-once}
  doomed: {expires: 10m, message_ttl: 1h, dead_letter: {queue: dead}}
  lucky: {expires: 1h, message_ttl: 10m, dead_letter: {queue: dead}}
  work: {dead_letter: {queue: wait}}
  wait: {message_ttl: 5m, dead_letter: {queue: work}}
  ping: {message_ttl: 1s, dead_letter: {queue: pong}}
  pong: {message_ttl: 1d, dead_letter: {queue: ping}}

tests:
  - {name: alternate, publish: {exchange: in, key: odd, mandatory: true}, expect: {publish: accepted, queues: [spare]}}
  - {name: returned, publish: {exchange: amq.direct, key: odd, mandatory: true}, expect: {publish: returned, routed: []}}
  - {name: refused, publish: {exchange: hidden}, expect: {publish: refused}}
  - {name: stream, publish: {exchange: in, key: log}, expect: {queues: [log], routed: [log]}}
  - {name: auto-delete, publish: {exchange: "", key: fleeting}, requeue: {fleeting: 1}, expect: {queues: [fleeting]}}
  - {name: nacked, publish: {exchange: "", key: strict}, full: [strict], expect: {publish: nacked, queues: []}}
  - {name: nacked by quorum, publish: {exchange: "", key: strict.quorum}, full: [strict.quorum], expect: {publish: nacked}}
  - {name: nacked and kept, publish: {exchange: "", key: strict.dlx}, full: [strict.dlx], expect: {publish: nacked, queues: [dead]}}
  - {name: byte limit, publish: {exchange: "", key: heavy}, full: [heavy], expect: {queues: [dead], reason: maxlen}}
  - {name: full after a week, publish: {exchange: "", key: slow}, full: [brief], expect: {queues: [dead], reason: maxlen, after: 7d}}
  - {name: own expiration, publish: {exchange: "", key: slow, expiration: 1d}, expect: {queues: [dead], after: 1d1m}}
  - {name: poison, publish: {exchange: "", key: poison}, requeue: {poison: always}, expect: {queues: [dead], reason: delivery_limit}}
  - {name: requeued until it expires, publish: {exchange: "", key: no.room, expiration: 1m}, requeue: {no.room: always}, expect: {queues: [dead], reason: expired, after: 1m}}
  - {name: held back, publish: {exchange: "", key: careful}, expect: {queues: [], reason: unroutable}}
  - {name: no room for its own dead letter, publish: {exchange: "", key: own.room}, reject: {own.room: 1}, expect: {queues: []}}
  - {name: queue deleted, publish: {exchange: "", key: doomed}, expect: {queues: [], reason: queue_expired, after: 10m}}
  - {name: queue outlives it, publish: {exchange: "", key: lucky}, expect: {queues: [dead], reason: expired}}
  - {name: endless, publish: {exchange: "", key: work}, reject: {work: always}, expect: {routed: [work]}}
  - {name: cycle, publish: {exchange: "", key: ping}, expect: {routed: [ping], queues: [], reason: cycle}}
  - {name: external, publish: {exchange: theirs, key: paid.eu}, expect: {publish: accepted}}
