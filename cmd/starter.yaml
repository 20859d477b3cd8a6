# yaml-language-server: $schema=./rmqtopo.schema.json
version: 1
vhost: /
rabbitmq: "4.2"            # whose rules apply offline; plan and apply ask the broker

exchanges:
  events: {type: topic, alternate_exchange: unrouted}
  dead: {type: fanout}
  unrouted: {type: fanout}

queues:
  orders:
    type: quorum
    delivery_limit: 5
    dead_letter: {exchange: dead}
    bindings:
      - {exchange: events, key: order.*}
  dead:                    # what consumers reject, or fail on too often
    type: quorum
    delivery_limit: unlimited
    bindings: [{exchange: dead}]
  unrouted:                # what no binding matches
    type: quorum
    delivery_limit: unlimited
    bindings: [{exchange: unrouted}]

publishers:                # what applications send, so that validate can prove it arrives
  shop: {exchange: events, keys: [order.created, order.paid]}

tests:
  - name: a rejected order is kept
    publish: {exchange: events, key: order.created}
    reject: {orders: 1}
    expect: {queues: [dead]}
  - name: an unknown event is kept
    publish: {exchange: events, key: user.created}
    expect: {queues: [unrouted]}
