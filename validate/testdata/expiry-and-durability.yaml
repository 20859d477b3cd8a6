vhost: expiry
queues:
  work:
    expires: 1d # want info expires-drops-messages
    dead_letter: {queue: hold}
  hold:
    message_ttl: 5s
    expires: 1m # want warning expires-drops-messages /deletes hold/
    dead_letter: {queue: work}
  other: {dead_letter: {queue: failures}}
  failures: {expires: 1h} # want warning expires-drops-messages
  replies: {expires: 1m} # want info expires-drops-messages
  delay.once: {message_ttl: 15m, expires: 15m10s, dead_letter: {queue: other}} # want info expires-drops-messages /declare the queue before each/
  delay.long: {message_ttl: 15m, expires: 7d, dead_letter: {queue: other}} # want warning expires-drops-messages
---
vhost: durability
exchanges:
  dlx: {type: fanout, durable: false} # want warning not-durable /dead letters of one and two and unroutable messages of orders/
  orders: {type: topic, alternate_exchange: dlx}
queues:
  one: {dead_letter: {exchange: dlx}}
  two: {dead_letter: {exchange: dlx}}
  three: {dead_letter: {queue: fleeting}}
  fleeting: {durable: false} # want warning not-durable /queue fleeting/
  scratch: {durable: false, dead_letter: {exchange: dlx}}
  dead: {bindings: [{exchange: dlx}, {exchange: amq.fanout}]}
  tapped: {dead_letter: {exchange: amq.fanout}}
  tap: {durable: false, bindings: [{exchange: amq.fanout}]}
---
vhost: expiry-before-a-work-queue
queues:
  hold: {message_ttl: 5m, expires: 1m, dead_letter: {queue: mail}} # want warning expires-drops-messages /deletes hold/
  mail: {}
  orders: {message_ttl: 5m, expires: 7d, dead_letter: {queue: orders.dead}} # want info expires-drops-messages
  orders.dead: {}
