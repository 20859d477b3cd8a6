version: 1
exchanges:
  theirs: {external: true}
queues:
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
