vhost: patch-unknown
exchanges: {ring: {type: x-consistent-hash}}
queues:
  q:
    bindings: [{exchange: ring, key: "20000"}] # want warning setting-invalid /from 4.2.6 .*over 10000.*give its patch number/
---
vhost: patch-known
rabbitmq: 4.2.6
exchanges: {ring: {type: x-consistent-hash}}
queues:
  q:
    bindings: [{exchange: ring, key: "20000"}] # want error setting-invalid /from 4.2.6/
---
vhost: deprecated
rabbitmq: "4.3"
queues:
  lazy: {arguments: {x-queue-mode: lazy}} # want warning setting-ignored /no longer reads it/
  transient: {durable: false} # want warning setting-invalid /permit.transient_nonexcl_queues/
  placed: {arguments: {x-queue-master-locator: min-masters}} # want error setting-invalid /by default.*permit.queue_master_locator/
policies:
  place: {pattern: ^lazy$, definition: {queue-master-locator: min-masters}} # want error setting-invalid /by default/
---
vhost: delayed-retry
rabbitmq: "4.3"
queues:
  z: {}
  text:
    type: quorum
    arguments:
      x-delayed-retry-type: banana # want warning setting-ignored /one of all, failed/
      x-delayed-retry-min: "1000" # want warning setting-ignored /remove the quotes/
policies:
  values:
    pattern: ^z$
    definition:
      delayed-retry-type: banana # want error setting-invalid /one of all, failed/
      delayed-retry-min: 5s # want error setting-invalid /write 5000/
  alone: {pattern: ^text$, definition: {delayed-retry-type: all}} # want error setting-invalid /without delayed-retry-min/
---
vhost: newer
rabbitmq: "4.4"
queues: {q: {}}
policies:
  p:
    pattern: q
    definition:
      max-lenght: 5 # want warning setting-invalid /unless 4.4 has added it.*did you mean "max-length"/
      expires: 0 # want error setting-invalid
---
vhost: numbers-as-text
queues:
  limit: {type: quorum, arguments: {x-delivery-limit: "5"}} # want warning setting-ignored /stores "5" and ignores it.*remove the quotes/
  timeout: {arguments: {x-consumer-timeout: "60000"}} # want warning setting-ignored /remove the quotes/
  number: {arguments: {x-consumer-timeout: 60000, x-own: "5"}}
  ttl: {arguments: {x-message-ttl: "5000"}} # want error setting-invalid /remove the quotes/
  classic: {arguments: {x-delivery-limit: "5"}} # want error setting-invalid /on a classic queue/
shovels:
  declares:
    from: {queue: number}
    to: {queue: copy}
    options:
      dest-queue-args: {x-queue-type: quorum, x-delivery-limit: "5"} # want warning setting-ignored /delivery-limit has no effect/
      src-delete-after: "5" # want error setting-invalid /remove the quotes/
---
vhost: patterns
queues: {a.b: {}, заказы: {}}
policies:
  star: {pattern: '^*', definition: {max-length: 5}} # want error setting-invalid /not a glob/
  behind: {pattern: '(?<=a+)b', definition: {max-length: 5}} # want error setting-invalid /fixed length/
  edge: {pattern: '[[:<:]]b', apply_to: queues, definition: {queue-version: 2}}
