# The topology of docs/graph.png. The key oder.sent is misspelt on purpose, to give a finding.
version: 1
vhost: shop

exchanges:
  orders: {type: topic, alternate_exchange: unrouted}
  dlx: {type: direct}
  unrouted: {type: fanout}

queues:
  billing:
    description: Charges the customer.
    dead_letter: {exchange: dlx, routing_key: retry}
    bindings: [{exchange: orders, key: order.created}]
  billing.wait:
    message_ttl: 30s
    consumed: false
    dead_letter: {queue: billing}
    bindings: [{exchange: dlx, key: retry}]
  shipping:
    type: quorum
    delivery_limit: 5
    dead_letter: {exchange: dlx, routing_key: park}
    bindings: [{exchange: orders, key: order.paid}]
  parked:
    bindings: [{exchange: dlx, key: park}]
  email:
    type: quorum
    message_ttl: 1h
    bindings: [{exchange: orders, keys: [order.created, oder.sent]}]
  strays:
    bindings: [{exchange: unrouted}]

policies:
  cap:
    pattern: ^shipping$
    apply_to: queues
    definition: {max-length: 10000}

publishers:
  checkout: {exchange: orders, keys: [order.created, order.paid]}
