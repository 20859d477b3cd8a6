vhost: shop
exchanges:
  events: {type: topic}
queues:
  outbox: {}
  own-keys: {bindings: [{exchange: events, keys: [order.paid, refund.sent]}]}
  careful: {type: quorum}
  patient: {type: quorum, delivery_limit: unlimited}
  hasty: {}
  astray: {}
  lost: {}
  round: {}
  trip: {}
shovels:
  sound: {from: {exchange: events, key: order.*}, to: {vhost: hub, exchange: events}}
  slip: {from: {queue: outbox}, to: {vhost: hub, exchange: events, key: oder.paid}} # want error shovel-unroutable /nearest binding is events -> orders/
  partly: {from: {queue: own-keys}, to: {vhost: hub, exchange: events}} # want warning shovel-unroutable /refund.sent/
  destroys: {from: {queue: careful}, to: {vhost: hub, queue: small}} # want warning shovel-overflow /small in vhost hub.*20/
  waits: {from: {queue: patient}, to: {vhost: hub, queue: small}}
  unsafe: {from: {queue: hasty}, to: {vhost: hub, queue: small}, options: {ack-mode: on-publish}} # want warning link-ack-unsafe
  nowhere: {from: {queue: astray}, to: {vhost: hub, exchange: event}} # want error link-end-missing /did you mean .?events/
  misspelt: {from: {queue: lost}, to: {vhost: hup, queue: small}} # want warning link-end-missing /hub/
  keyless: {from: {exchange: events}, to: {vhost: hub, queue: orders}} # want warning link-end-missing /no key/
  empty-key: {from: {exchange: events, key: ''}, to: {vhost: hub, queue: orders}} # want warning link-end-missing /an empty one/
  sourceless: {from: {}, to: {vhost: hub, queue: orders}} # want error setting-invalid /no source/
  there: {from: {queue: round}, to: {queue: trip}} # want error shovel-loop
  back: {from: {queue: trip}, to: {queue: round}}
---
vhost: hub
exchanges:
  events: {type: topic}
queues:
  orders: {bindings: [{exchange: events, key: order.*}]}
  small: {max_length: 5, overflow: reject-publish}
---
vhost: archive
exchanges:
  events: {type: topic}
queues:
  all: {bindings: [{exchange: events, key: '#'}, {exchange: amq.fanout}]}
upstreams:
  shop: {vhost: shop}
  abroad: {uri: 'amqp://app:hunter2@eu.example.com'} # want warning password-in-file
upstream_sets:
  both: [shop, abroat] # want error upstream-undeclared /abroad/
policies:
  federate: {pattern: ^events$, definition: {federation-upstream: shop}}
  fallback: {pattern: ^events$, priority: 1, definition: {alternate-exchange: amq.fanout}} # want warning federation-displaced
  unknown: {pattern: ^amq\.fanout$, definition: {federation-upstream-set: neither}} # want error upstream-undeclared
