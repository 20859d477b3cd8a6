# Services that retry three times, with longer waits, and then park the message.
# Run with --env dev or --env prod; validate and test check both without it.
version: 1
vhost: shop-${STAGE}

exchanges:
  events: {type: topic}
  retry: {type: direct}

templates:
  service:
    description: >
      A consumer that fails publishes the message to `retry`, with its queue's name and the next wait
      as the key, and acknowledges it. After the last wait it rejects the message, which parks it.
    params:
      keys: null # required
      example_key: null # one that `keys` match, for the tests
      limit: 100000
    queues:
      ${name}:
        type: quorum # when a classic queue is full, it loses the retries that come back to it
        max_length: ${limit}
        overflow: reject-publish
        dead_letter: {queue: '${name}.parked'}
        bindings: [{exchange: events, keys: '${keys}'}]
      ${name}.retry.5s:
        message_ttl: 5s
        consumed: false
        dead_letter: {queue: '${name}'}
        bindings: [{exchange: retry, key: '${name}.5s'}]
      ${name}.retry.1m:
        message_ttl: 1m
        consumed: false
        dead_letter: {queue: '${name}'}
        bindings: [{exchange: retry, key: '${name}.1m'}]
      ${name}.retry.10m:
        message_ttl: 10m
        consumed: false
        dead_letter: {queue: '${name}'}
        bindings: [{exchange: retry, key: '${name}.10m'}]
      ${name}.parked:
        type: quorum
        delivery_limit: unlimited # so that looking at a parked message never uses it up
        alert: {max_messages: 0}
    tests:
      - name: ${name} gets a retry back after its wait
        publish: {exchange: retry, key: '${name}.5s'}
        expect: {queues: ['${name}'], reason: expired, after: 5s}
      - name: ${name} parks what it rejects
        publish: {exchange: events, key: '${example_key}'}
        reject: {'${name}': always}
        expect: {queues: ['${name}.parked'], reason: rejected}

use:
  service:
    billing: {keys: [order.paid, order.refunded], example_key: order.paid}
    shipping: {keys: ['parcel.#'], example_key: parcel.packed, limit: '${SHIPPING_LIMIT:-500}'}
    mail: {keys: ['customer.*'], example_key: customer.joined}

environments:
  dev:
    vars: {STAGE: dev}
  prod:
    cluster: rabbit-prod
    rabbitmq: '4.2'
    vars: {STAGE: prod, SHIPPING_LIMIT: 50000}
    defaults:
      queue: {type: quorum}
    queues:
      billing: {delivery_limit: 5}
