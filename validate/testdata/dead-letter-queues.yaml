vhost: refused
exchanges: {dlx: {type: fanout}}
queues:
  jobs: {type: quorum, dead_letter: {exchange: dlx}}
  jobs.dead: {max_length: 3, overflow: reject-publish, bindings: [{exchange: dlx}]} # want warning dead-letter-refused /they are lost/
  copy.dead: {type: quorum, delivery_limit: unlimited, max_length: 3, overflow: reject-publish, bindings: [{exchange: dlx}]} # want warning dead-letter-refused /does not bound/
  careful: {type: quorum, overflow: reject-publish, dead_letter: {queue: careful.dead, strategy: at-least-once}}
  careful.dead: {max_length: 3, overflow: reject-publish}
---
vhost: refused-retry
queues:
  work:
    max_length: 100
    overflow: reject-publish # want warning dead-letter-refused /dead letters of work.wait/
    dead_letter: {exchange: amq.fanout}
    bindings: [{exchange: amq.direct, key: job}]
  work.wait: {message_ttl: 5s, dead_letter: {exchange: amq.direct}, bindings: [{exchange: amq.fanout}]}
  roomy: {type: quorum, delivery_limit: unlimited, max_length: 100, overflow: reject-publish, dead_letter: {queue: roomy.wait}}
  roomy.wait: {message_ttl: 5s, dead_letter: {queue: roomy}}
---
vhost: mixed
exchanges: {dlx: {type: direct}}
queues:
  mailQueue: {dead_letter: {exchange: dlx, routing_key: dead}}
  stats: {dead_letter: {exchange: dlx, routing_key: dead}}
  mailDLQ: {bindings: [{exchange: dlx, key: dead}]} # want warning dead-letter-mixed /likewise for dead-letters.stats/
  dead-letters.stats: {bindings: [{exchange: dlx, key: dead}]}
---
vhost: audited
exchanges: {dlx: {type: topic}}
queues:
  mail: {dead_letter: {exchange: dlx, routing_key: mail}}
  mail.eu: {dead_letter: {exchange: dlx, routing_key: mail.eu}}
  stats: {dead_letter: {exchange: dlx, routing_key: stats}}
  mail.dlq: {bindings: [{exchange: dlx, key: mail.#}]}
  mail.eu.dlq: {bindings: [{exchange: dlx, key: mail.eu}]}
  stats.dlq: {bindings: [{exchange: dlx, key: stats}]}
  audit.dlq: {bindings: [{exchange: dlx, key: '#'}]}
---
vhost: idle
exchanges: {dlx: {type: fanout}}
queues:
  readings: {message_ttl: 1d}
  dead-letter: {bindings: [{exchange: dlx}]} # want warning dead-letter-queue-idle /in readings are/
---
vhost: filled-by-consumers
queues:
  mail: {type: quorum}
  mail.dlq: {}
  cache: {message_ttl: 5s}
  orders: {max_length: 1000}
  orders.dlq: {}
publishers:
  on-failure: {exchange: '', keys: [orders.dlq]}
