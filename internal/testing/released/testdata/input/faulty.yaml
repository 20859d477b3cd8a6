# Its findings and its tests have, between them, every optional field.
version: 1
exchanges:
  orders: {type: topic}
  dlx: {type: direct}
queues:
  first:
    message_ttl: 1s
    dead_letter: {exchange: dlx}
    bindings: [{exchange: orders, key: a}, {exchange: orders, key: a}]
  second: {type: quorum}
  third: {type: quorum}
policies:
  ignored: {pattern: ^(second|third)$, definition: {overflow: reject-publish-dlx}}
tests:
  - {name: fails, publish: {exchange: orders, key: a}, expect: {queues: [second]}}
  - {name: cannot run, publish: {exchange: orders, key: a}, reject: {absent: 1}, expect: {queues: []}}
