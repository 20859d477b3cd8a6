version: 1
queues:
  odd: {type: classic, arguments: {x-delivery-limit: 3}}
tests:
  - {name: never played, publish: {exchange: "", key: odd}, expect: {queues: [odd]}}
