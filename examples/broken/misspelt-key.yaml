# The binding has two letters swapped. The broker accepts it, confirms every order, and
# drops them all.
#
#   rmqtopo validate examples/broken/misspelt-key.yaml
version: 1

exchanges:
  orders: {type: topic}

queues:
  billing:
    bindings:
      - {exchange: orders, key: order.craeted}

publishers:
  checkout: {exchange: orders, keys: [order.created]}
