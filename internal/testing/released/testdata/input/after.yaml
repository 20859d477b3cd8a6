version: 1
vhost: ${VHOST:-shop}
exchanges:
  orders: {type: topic, auto_delete: true}
queues:
  work:
    dead_letter: {queue: dead}
    bindings: [{exchange: orders, key: order.created}, {exchange: orders, key: order.paid}]
  dead: {alert: {max_messages: 100, max_per_minute: 1000, for: 5m}}
  audit:
    bindings: [{exchange: orders, key: '#'}]
policies:
  cap: {pattern: ^work$, definition: {max-length: 1000}}
publishers:
  checkout: {exchange: orders, keys: [order.created, order.paid], headers: {region: eu}}
tests:
  - name: a rejected order is kept
    publish: {exchange: orders, key: order.created}
    reject: {work: 1}
    expect: {queues: [audit, dead]}
