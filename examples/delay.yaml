# A five-minute delay with no plugin: the message waits in a queue that nobody consumes,
# expires there, and is dead-lettered to the real queue.
#
#   rmqtopo simulate examples/delay.yaml --exchange reminders --key later
version: 1
vhost: delay

exchanges:
  reminders: {type: direct}

queues:
  reminders.wait:
    # One TTL for the whole queue. Messages expire only at the head, so with a TTL on each
    # message a short delay would wait behind a long one.
    message_ttl: 5m
    consumed: false
    dead_letter: {queue: reminders.due}
    bindings:
      - {exchange: reminders, key: later}

  reminders.due:
    bindings:
      - {exchange: reminders, key: now}

publishers:
  scheduler: {exchange: reminders, keys: [later, now]}

tests:
  - name: a reminder is due after five minutes
    publish: {exchange: reminders, key: later}
    expect: {routed: [reminders.wait], queues: [reminders.due], after: 5m}

  - name: an urgent reminder does not wait
    publish: {exchange: reminders, key: now}
    expect: {routed: [reminders.due], queues: [reminders.due]}
