# What the random cases of the differential test leave out: permissions, and links that try again.
vhost: shop
exchanges:
  events: {type: topic}
  front: {type: fanout}
  behind: {type: topic, bindings: [{exchange: front}]}
  é: {type: fanout}
queues:
  jobs: {bindings: [{exchange: events, key: '#'}, {exchange: behind, key: '#'}, {exchange: é}]}
  outbox: {}
  abroad: {}
  round: {}
users: {app: {}, none: {}, bytes: {}}
permissions:
  app:
    write: ^(?!amq\.)(events|front|jobs)
    topics: {events: {write: '^{username}\.'}, behind: {write: ''}}
  none: {read: .*}
  bytes: {write: ^..$}
shovels:
  lossy: {from: {queue: outbox}, to: {vhost: hub, exchange: amq.direct}}
  away: {from: {queue: abroad}, to: {uri_env: NEVER_READ, queue: inbox}}
  loop: {from: {queue: round}, to: {queue: round}}
tests:
  - {name: own key, publish: {exchange: events, key: app.x, user: app}, expect: {queues: [jobs, copies@hub]}}
  - {name: other key, publish: {exchange: events, key: none.x, user: app}, expect: {publish: refused}}
  - {name: by name, publish: {exchange: "", key: jobs, user: app}, expect: {publish: refused}}
  - {name: only the first exchange counts, publish: {exchange: front, key: k, user: app}, expect: {queues: [jobs]}}
  - {name: an omitted pattern, publish: {exchange: front, user: none}, expect: {publish: refused}}
  - {name: patterns match bytes, publish: {exchange: é, user: bytes}, expect: {queues: [jobs]}}
  - {name: unbound at the hub, publish: {exchange: "", key: outbox}, expect: {queues: [], routed: [outbox]}}
  - {name: leaves, publish: {exchange: "", key: abroad}, expect: {queues: []}}
  - {name: loops, publish: {exchange: "", key: round}, expect: {routed: [round]}}
---
vhost: hub
exchanges:
  events: {type: topic}
queues:
  copies: {bindings: [{exchange: events, key: app.*}]}
upstreams:
  shop: {vhost: shop}
policies:
  federate: {pattern: ^events$, definition: {federation-upstream: shop}}
