exchanges:
  direct: {type: direct}
  topic: {type: topic}
  fanout: {type: fanout}
  same: {type: fanout}
  headers: {type: headers}
  dlx: {type: direct}
queues:
  a:
    dead_letter: {exchange: dlx, routing_key: 'dead.#'}
    bindings:
      - {exchange: direct, keys: [order.*, 'user.#']} # want warning binding-type-mismatch /and 1 more.*as text/
      - {exchange: topic, key: order*} # want warning binding-type-mismatch /whole words/
      - {exchange: topic, key: a, match: all, headers: {kind: a}} # want warning binding-type-mismatch /filter nothing/
      - {exchange: fanout, key: a} # want warning binding-type-mismatch /ignores keys/
      - {exchange: headers, headers: {x-kind: a}} # want warning binding-type-mismatch /all-with-x/
      - {exchange: same, key: note}
  b:
    bindings:
      - {exchange: fanout, key: b}
      - {exchange: same, key: note}
      - {exchange: headers, match: all-with-x, headers: {x-kind: b}}
      - {exchange: dlx, key: 'dead.#'}
      - {exchange: topic, key: b}
      - {exchange: topic, key: b} # want info binding-duplicate
      - {exchange: headers, headers: {n: 1}}
      - {exchange: headers, headers: {n: 1.0}}
      - {exchange: direct, key: b, headers: {kind: b}} # want warning binding-type-mismatch /filter nothing/
      - {exchange: same, key: note, arguments: {x-bound-from: upstream}}
