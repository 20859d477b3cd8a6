# The topology after the change: two bindings are edited, and a policy is added.
#
#   rmqtopo diff examples/diff/old.yaml examples/diff/new.yaml
version: 1
vhost: shop

exchanges:
  orders: {type: topic}
  orders.dlx: {type: fanout}

queues:
  billing:
    bindings: [{exchange: orders, key: order.*}]
  audit:
    bindings: [{exchange: orders, key: order.*}]
  billing.dead:
    bindings: [{exchange: orders.dlx}]

policies:
  dead-letters:
    pattern: ^billing$
    definition: {dead-letter-exchange: orders.dlx}
  cap:
    pattern: ^billing$
    priority: 1
    definition: {max-length: 100000}

publishers:
  checkout: {exchange: orders, keys: [order.created, order.created.eu]}
  refunds: {exchange: orders, keys: [order.refunded]}
