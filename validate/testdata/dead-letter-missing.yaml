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
    message_ttl: 1d # want warning dead-letter-missing /unroutable messages/
    bindings: [{exchange: amq.fanout}]
