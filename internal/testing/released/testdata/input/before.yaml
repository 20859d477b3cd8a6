version: 1
vhost: ${VHOST:-shop}
exchanges:
  orders: {type: topic, auto_delete: true}
queues:
  work:
    dead_letter: {queue: dead}
    bindings: [{exchange: orders, key: order.created}]
  dead: {alert: {max_messages: 100, max_per_minute: 1000, for: 5m}}
