# Two queues that expire into each other. It looks like an endless retry, but the broker
# drops a message that comes back with no rejection on the way.
#
#   rmqtopo validate examples/broken/cycle.yaml
version: 1

exchanges:
  jobs: {type: direct}

queues:
  jobs.hold:
    message_ttl: 30s
    consumed: false
    dead_letter: {queue: jobs.wait}
    bindings: [{exchange: jobs, key: job}]

  jobs.wait:
    message_ttl: 5m
    consumed: false
    dead_letter: {queue: jobs.hold}
