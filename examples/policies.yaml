# Arguments are fixed when a queue is declared; a policy can change at any time. But only
# one policy applies to a queue, so the winner must carry every key.
#
#   rmqtopo simulate examples/policies.yaml --exchange jobs --key report
version: 1
vhost: policies

exchanges:
  jobs: {type: direct}
  jobs.dlx: {type: fanout}

queues:
  jobs.mail:
    bindings: [{exchange: jobs, key: mail}]
  jobs.report:
    bindings: [{exchange: jobs, key: report}]
  # Named so that no pattern below matches it, or it would dead-letter into itself.
  dead.jobs:
    bindings: [{exchange: jobs.dlx}]

policies:
  jobs:
    pattern: ^jobs\.
    apply_to: queues
    definition: {message-ttl: 600000, dead-letter-exchange: jobs.dlx}
  slow-jobs:
    pattern: ^jobs\.report$
    apply_to: queues
    priority: 1
    # Without dead-letter-exchange here too, expired reports would be dropped.
    definition: {message-ttl: 86400000, dead-letter-exchange: jobs.dlx}

# An operator policy is merged in on top, and the lower number wins.
operator_policies:
  one-hour-at-most:
    pattern: ^jobs\.
    apply_to: queues
    definition: {message-ttl: 3600000}

tests:
  - name: mail expires by its policy
    publish: {exchange: jobs, key: mail}
    expect: {queues: [dead.jobs], after: 10m}

  - name: the operator's cap beats the day that reports ask for
    publish: {exchange: jobs, key: report}
    expect: {queues: [dead.jobs], after: 1h}
