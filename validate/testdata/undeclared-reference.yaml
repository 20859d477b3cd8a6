exchanges:
  orders: {type: topic, alternate_exchange: unrouted} # want error undeclared-reference /alternate exchange unrouted/
  payments: {external: true}
queues:
  billing:
    dead_letter: {exchange: dead} # want error undeclared-reference /billing and shipping are dropped.*dead_letter: .queue: dead/
    bindings:
      - {exchange: order, keys: [a, b]} # want error undeclared-reference /did you mean "orders"/
      - {exchange: payments, key: a}
      - {exchange: amq.topic, key: a}
  shipping:
    dead_letter: {exchange: dead}
  audit:
    dead_letter: {queue: daed} # want error undeclared-reference /queue daed.*did you mean "dead"/
  quiet:
    dead_letter: {queue: elsewhere}
    lint_ignore: [undeclared-reference]
  dead:
    lint_ignore: [undeclared-refrence] # want error schema /did you mean "undeclared-reference"/
  loose:
    lint_ignore: [cycle] # want error schema /did you mean "dead-letter-cycle"/
publishers:
  shop: {exchange: sales} # want error undeclared-reference /closes the channel/
tests:
  - name: typo
    publish: {exchange: orders}
    expect: {queues: [biling]} # want error undeclared-reference /did you mean "billing"/
  - name: a missing exchange refuses
    publish: {exchange: gone}
    expect: {publish: refused}
