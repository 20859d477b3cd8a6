vhost: invalid
defaults:
  queue: {delivery_limit: 5} # want error setting-invalid /queues a and b: the broker refuses x-delivery-limit on a classic queue/
queues:
  a: {}
  b: {}
  c: {type: quorum, max_priority: 5} # want error setting-invalid /x-max-priority on a quorum/
  d: {type: stream, delivery_limit: false, max_age: 7d} # want error setting-invalid /as in 7D/
  amq.mine: {type: quorum} # want error setting-invalid /starts with amq/
  amq.theirs: {external: true}
  rmqtopo.lock: {type: quorum} # want error setting-invalid /kept for the lock/
policies:
  mirror:
    pattern: '*' # want error setting-invalid /not a glob/
    definition:
      ha-mode: all # want error setting-invalid /ha-mode, ha-sync-mode/
      ha-sync-mode: automatic
      x-message-ttl: 5 # want error setting-invalid /did you mean "message-ttl"/
      expires: 60s # want error setting-invalid /write 60000/
---
vhost: old
rabbitmq: "3.13"
queues: {a: {}}
policies:
  mirror: {pattern: a, definition: {ha-mode: all}}
---
vhost: new
rabbitmq: "4.3"
queues:
  a: {durable: false} # want warning setting-invalid /neither durable nor exclusive/
  b:
    bindings: [{exchange: amq.topic, key: '#.a.#.b.#'}] # want warning setting-invalid /more than two/
---
vhost: ignored
exchanges:
  dlx:
    type: fanout
    arguments:
      x-alternate-exchange: other # want warning setting-ignored /did you mean "alternate-exchange"/
      x-message-ttl: 5 # want warning setting-ignored /argument of a queue/
queues:
  typo:
    arguments:
      x-message-tll: 5 # want warning setting-ignored /did you mean "x-message-ttl"/
      queue-mode: lazy # want warning setting-ignored /did you mean "x-queue-mode"/
      x-team: payments
  nacks: {type: quorum, overflow: reject-publish-dlx} # want warning setting-ignored /runs drop-head/
  safe: {type: quorum, dead_letter: {exchange: dlx, strategy: at-least-once}} # want warning setting-ignored /add overflow: reject-publish/
  beaten: {dead_letter: {exchange: dlx}, max_length: 500}
  capped: {max_length: 5}
  urgent: {max_priority: 5, max_length: 10} # want info priority-overflow
  dead: {bindings: [{exchange: dlx}]}
policies:
  p:
    pattern: beaten
    apply_to: queues
    definition:
      max-length: 100
      dead-letter-exchange: amq.fanout # want warning setting-ignored /own argument wins/
      alternate-exchange: dlx # want warning setting-ignored /no effect on queues/
operator_policies:
  cap: {pattern: capped, definition: {max-length: 1000}}
---
vhost: refused-is-not-also-ignored
queues:
  jobs: {arguments: {x-dead-letter-routing-key: dead}} # want error setting-invalid
