# This takes minutes even when scaled down, so it can be interrupted at leisure.
version: 1
queues:
  work: {dead_letter: {queue: wait}}
  wait: {message_ttl: 1m, dead_letter: {queue: work}}
tests:
  - {name: slow, publish: {exchange: "", key: work}, reject: {work: 2000}, expect: {queues: [work]}}
