exchanges:
  orders: {type: topic, alternate_exchange: amq.fanout}
queues:
  one: {type: quorum} # want info dead-letter-missing /one and two .* default delivery limit of 20/
  two: {type: quorum}
  idle: {type: quorum, consumed: false}
  cache: {message_ttl: 5s} # want info dead-letter-missing /TTL of 5s/
  pushback: {max_length: 5, overflow: reject-publish}
  log: {type: stream, max_length_bytes: 1GB}
  work: {dead_letter: {queue: failures}}
  failures: {max_length: 100} # want warning dead-letter-missing /last copies of dead letters/
  unrouted:
    message_ttl: 1h # want warning dead-letter-missing /unroutable messages/
    bindings: [{exchange: amq.fanout}]
---
vhost: behind-a-ttl
exchanges:
  dlx: {type: fanout}
queues:
  one: {message_ttl: 1m, dead_letter: {queue: one.errors}}
  one.errors: {max_length: 1} # want warning dead-letter-missing
  two: {message_ttl: 1m, dead_letter: {exchange: dlx}}
  kept: {max_length: 2, bindings: [{exchange: dlx}]} # want warning dead-letter-missing
  three: {message_ttl: 1m, consumed: true, dead_letter: {queue: leftovers}}
  leftovers: {max_length: 3} # want warning dead-letter-missing
  later: {message_ttl: 1m, dead_letter: {queue: now}}
  now: {max_length: 4} # want info dead-letter-missing
---
vhost: retention
queues:
  one: {dead_letter: {queue: one.dead}}
  one.dead: {message_ttl: 14d, max_length: 100000} # want info dead-letter-missing /last copies/
  two: {dead_letter: {queue: two.dead}}
  two.dead: # want warning dead-letter-missing /default delivery limit of 20, as/
    type: quorum
    message_ttl: 14d # want info dead-letter-missing /TTL of 14d, as/
  three: {dead_letter: {queue: three.dead}}
  three.dead: {}
  four: {dead_letter: {queue: four.dead}}
  four.dead: {}
policies:
  for-the-dead: {pattern: ^three\.dead$, definition: {message-ttl: 604800000}} # want info dead-letter-missing /three.dead/
  for-both: {pattern: ^four, definition: {message-ttl: 604800000}} # want warning dead-letter-missing /four.dead/
