# Retry with a pause: the consumer rejects, the message waits 30 seconds and comes back.
# The broker never ends this loop. The consumer does: it reads the count in x-death, and
# after its last try publishes the message with the key `park` and acknowledges it.
#
#   rmqtopo simulate examples/retry.yaml --exchange payments --key charge --reject payments.work=2
version: 1
vhost: retry

exchanges:
  payments: {type: direct}

queues:
  payments.work:
    dead_letter: {queue: payments.wait}
    bindings:
      - {exchange: payments, key: charge}

  payments.wait:
    message_ttl: 30s
    consumed: false
    # Straight back to the one queue. Through the exchange, every other subscriber
    # would get the message again.
    dead_letter: {queue: payments.work}

  payments.parked:
    bindings:
      - {exchange: payments, key: park}
    alert: {max_messages: 0, for: 5m}

publishers:
  checkout: {exchange: payments, keys: [charge]}
  worker: {exchange: payments, keys: [park]}

tests:
  - name: a payment that fails twice is back after a minute
    publish: {exchange: payments, key: charge}
    reject: {payments.work: 2}
    expect: {queues: [payments.work], after: 1m}

  - name: a payment that succeeds at the second try is gone
    publish: {exchange: payments, key: charge}
    reject: {payments.work: 1}
    ack: [payments.work]
    expect: {routed: [payments.work], queues: []}

  - name: the worker parks what it gives up on
    publish: {exchange: payments, key: park}
    expect: {queues: [payments.parked]}
