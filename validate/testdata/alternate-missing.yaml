exchanges:
  one: {type: topic, alternate_exchange: picky} # want warning alternate-ineffective /one and two .* picky/
  two: {type: topic, alternate_exchange: picky}
  picky: {type: direct}
  ping: {type: direct, alternate_exchange: pong} # want warning alternate-ineffective /cycle/
  pong: {type: direct, alternate_exchange: ping}
  front: {type: topic, alternate_exchange: unrouted}
  back: # want info alternate-missing
    type: topic
    bindings: [{exchange: front, key: order.*}] # want warning alternate-ineffective /order.created is dropped at exchange back/
  covered:
    type: topic
    alternate_exchange: unrouted
    bindings: [{exchange: front, key: user.*}]
  unrouted: {type: fanout}
  everything: {type: topic}
  theirs: {type: topic, external: true}
queues:
  work:
    bindings:
      - {exchange: picky}
      - {exchange: back, key: order.paid}
      - {exchange: everything, keys: ["", "*.#"]}
  unrouted:
    bindings: [{exchange: unrouted}]
