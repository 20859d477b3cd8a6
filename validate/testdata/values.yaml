vhost: times
queues:
  orders: {}
  hourly: {arguments: {x-message-ttl: 86400}} # want warning duration-unit /1m26s400ms and not 1d/
  monthly: {arguments: {x-expires: 2592000}} # want warning duration-unit /not 30d/
  brief: {arguments: {x-expires: 30}} # want warning duration-unit
  quick: {message_ttl: 300ms, expires: 1h}
  jittered: {message_ttl: 3600ms, expires: 13600ms, dead_letter: {queue: plain}}
  plain: {}
policies:
  tidy: {pattern: ^orders, definition: {expires: 3600}} # want warning duration-unit /write 3600000/
---
vhost: streams
queues:
  log: {type: stream, max_age: 10s} # want info stream-retention-coarse
  small: {type: stream, max_length_bytes: 1MB} # want info stream-retention-coarse
  week: {type: stream, max_age: 7D, max_length_bytes: 20GB}
  fine: {type: stream, max_age: 10s, max_length_bytes: 1MB}
policies:
  segments: {pattern: ^fine$, definition: {stream-max-segment-size-bytes: 100000}}
---
vhost: plugins
exchanges:
  later: {type: x-delayed-message, alternate_exchange: amq.fanout, arguments: {x-delayed-type: direct}} # want warning alternate-on-delayed
  shards: {type: x-consistent-hash}
  docs: {type: headers}
queues:
  jobs: {bindings: [{exchange: later, key: job}]}
  stray: {bindings: [{exchange: amq.fanout}]}
  shard.a: {bindings: [{exchange: shards, keys: ["1", "2"]}]} # want warning hash-binding-repeated
  shard.b: {bindings: [{exchange: shards, key: "1"}]}
  all: {bindings: [{exchange: docs}]} # want info binding-type-mismatch /every message matches/
  pdf: {bindings: [{exchange: docs, key: pdf}]} # want warning binding-type-mismatch /ignores keys/
---
vhost: exceptions
queues:
  usual: {}
  special: {dead_letter: {queue: usual}}
  lone: {overflow: reject-publish}
policies:
  broad: {pattern: ^(usual|special)$, definition: {dead-letter-exchange: amq.fanout}} # want info setting-ignored
  narrow: {pattern: ^lone$, definition: {overflow: drop-head}} # want warning setting-ignored
lint: {rules: {dead-letter-unroutable: "off"}}
---
vhost: stripped
queues:
  jobs: {}
  jobs.safe: {type: quorum}
  other: {}
policies:
  ha: {pattern: '^other', definition: {ha-mode: all}} # want error setting-invalid
  ttl: {pattern: ^other$, priority: 1, definition: {message-ttl: 1000}}
  lazy: {pattern: ^jobs$, definition: {queue-mode: lazy}} # want warning policy-shadowed /a type of queue that cannot have them/
  cap: {pattern: ^jobs, priority: 1, definition: {max-length: 1000}}
---
vhost: provider
queues: {jobs: {}}
policies:
  own: {pattern: ^jobs$, definition: {message-ttl: 5000}} # want warning policy-tie
  theirs: {external: true, pattern: '.*', apply_to: queues, definition: {max-length: 10, some-plugin-key: 1}}
  unused: {external: true, pattern: ^none$, definition: {max-length: 10}}
  named: {external: true}
lint: {rules: {policy-unused: warning}}
