exchanges:
  orders: {type: topic}
  caught: {type: direct, alternate_exchange: amq.fanout}
  bare: {type: topic}
  inner: {type: fanout, internal: true, bindings: [{exchange: orders, key: order.paid}]}
queues:
  billing:
    bindings:
      - {exchange: orders, key: order.*}
      - {exchange: orders, key: legacy.*} # want warning binding-unreachable /legacy.*billing and audit/
      - {exchange: orders, key: invoice.snet}
      - {exchange: caught, key: known}
      - {exchange: amq.match, headers: {kind: order}}
      - {exchange: amq.match, headers: {kind: order, region: eu}} # want warning binding-unreachable /region/
  audit:
    bindings: [{exchange: orders, key: legacy.*}, {exchange: inner}, {exchange: amq.fanout}, {exchange: amq.topic, key: undeclared}]
publishers:
  sound: {exchange: orders, keys: [order.*]}
  slip: {exchange: orders, keys: [invoice.sent]} # want error key-unroutable /nearest binding is orders -> billing .invoice.snet/
  wide: {exchange: orders, keys: ["order.#"]} # want warning key-unroutable /a key such as order.paid.eu/
  told: {exchange: orders, keys: [refund], mandatory: true} # want warning key-unroutable /returned/
  copied: {exchange: orders, keys: [refund], headers: {CC: [order.refunded]}}
  diverted: {exchange: caught, keys: [known, unknown]} # want warning key-unroutable /key unknown .* alternate/
  early: {exchange: bare, keys: [a, b]} # want warning key-unroutable /no bindings/
  refused: {exchange: inner, keys: [a]} # want error key-unroutable /internal/
  by-name: {exchange: "", keys: [billing, biling]} # want error key-unroutable /key biling/
  tagged: {exchange: amq.match, keys: [a], headers: {kind: order}}
  mistagged: {exchange: amq.match, keys: [a], headers: {kind: refund}} # want error key-unroutable /refund/
---
vhost: dead-end
exchanges:
  front: {type: topic}
  back: {type: topic, bindings: [{exchange: front, key: "order.#"}]}
queues:
  billing: {bindings: [{exchange: back, keys: [order.paid, order.sent]}]}
publishers:
  shop: {exchange: front, keys: [order.payd, order.sent]} # want error key-unroutable /as far as exchange back; the nearest binding is back -> billing .order.paid/
