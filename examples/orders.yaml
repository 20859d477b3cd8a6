# An order queue that loses nothing: whatever is rejected, waits too long or does not
# fit goes to a dead-letter queue.
#
#   rmqtopo simulate examples/orders.yaml --exchange orders --key order.created.eu
version: 1
vhost: shop

exchanges:
  orders: {type: topic}
  orders.dlx: {type: direct}

queues:
  orders.created:
    message_ttl: 60s
    max_length: 1000
    # A dead letter keeps its own key unless it is given one. With one key for all of
    # them, a single binding catches them.
    dead_letter: {exchange: orders.dlx, routing_key: order.dead}
    bindings:
      - {exchange: orders, key: order.created.*}

  orders.dead:
    bindings:
      - {exchange: orders.dlx, key: order.dead}
    alert: {max_messages: 10, for: 1h}

# Saying what applications send lets validate prove that all of it reaches a queue.
publishers:
  checkout: {exchange: orders, keys: [order.created.*]}

tests:
  - name: a rejected order is parked
    publish: {exchange: orders, key: order.created.eu}
    reject: {orders.created: 1}
    expect: {queues: [orders.dead], reason: rejected}

  - name: an order that nobody takes is parked after a minute
    publish: {exchange: orders, key: order.created.eu}
    expect: {queues: [orders.dead], reason: expired, after: 60s}

  - name: a full queue pushes an order out
    publish: {exchange: orders, key: order.created.eu}
    full: [orders.created]
    expect: {queues: [orders.dead], reason: maxlen}

  - name: a wrong key is confirmed and dropped
    publish: {exchange: orders, key: order.craeted.eu}
    expect: {publish: accepted, queues: []}
