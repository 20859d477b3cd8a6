version: 1
exchanges:
  theirs: {external: true}
  hashed: {type: x-consistent-hash}
queues:
  left: {message_ttl: 1m, dead_letter: {queue: dead}, bindings: [{exchange: hashed, key: "1"}]}
  right: {message_ttl: 1m, dead_letter: {queue: dead}, bindings: [{exchange: hashed, key: "1"}]}
  work: {type: quorum, dead_letter: {queue: dead}, bindings: [{exchange: theirs, key: job}]}
  dead: {}
tests:
  - name: wrong on every broker
    publish: {exchange: "", key: work}
    reject: {work: 1}
    expect: {routed: [dead], queues: [work]}
  - name: right from 4.0
    publish: {exchange: "", key: work}
    requeue: {work: 21}
    expect: {queues: [dead]}
  - name: only a broker can tell
    publish: {exchange: theirs, key: job}
    expect: {routed: [work], queues: [work]}
  - name: either way it ends in one place
    publish: {exchange: hashed, key: job}
    expect: {queues: [dead], reason: expired}
