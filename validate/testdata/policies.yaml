vhost: tie
exchanges:
  x: {type: fanout}
queues: {jobs: {}, mail: {}}
policies:
  a: {pattern: '.*', definition: {max-length: 10}}
  b: {pattern: '.*', definition: {max-length: 20}} # want warning policy-tie /match queues jobs and mail at priority 0/
  same: {pattern: '.*', definition: {max-length: 10}}
---
vhost: shadow
queues: {jobs: {}, mail: {}, own: {max_length: 10}, exempt: {}}
policies:
  all: {pattern: '.*', apply_to: queues, definition: {max-length: 10}} # want warning policy-shadowed /wins on queue jobs .*policy all does not give max-length/
  ttl: {pattern: ^(jobs|own)$, priority: 2, definition: {message-ttl: 10}}
  exempt: {pattern: ^exempt$, priority: 2, definition: {message-ttl: 10}, lint_ignore: [policy-shadowed]}
  nothing: {pattern: ^nothing$, definition: {message-ttl: 10}} # want info policy-unused
---
vhost: never
queues: {jobs: {}}
policies:
  low: {pattern: jobs, definition: {max-length: 10}} # want warning policy-shadowed /applies to nothing/
  high: {pattern: jobs, priority: 1, definition: {max-length: 20}}
---
vhost: skip
queues: {classic: {}, quorum: {type: quorum}, stream: {type: stream}, theirs: {external: true}}
policies:
  limits:
    pattern: ^(?!stream).*
    apply_to: queues
    definition:
      message-ttl: 1000
      delivery-limit: 5 # want warning policy-skipped /applies to queue classic: a classic queue/
---
vhost: only-its-own-keys
queues: {classic: {}, stream: {type: stream}}
policies:
  retention: {pattern: '.*', definition: {max-age: 7D}}
---
vhost: only-pcre
queues: {q: {}}
policies:
  recursive: {pattern: '^q(?R)?', definition: {max-length: 1}} # want warning undecided /queue q may have settings/
