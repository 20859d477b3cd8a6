# A message that matches no binding is confirmed and dropped. There are two nets: an
# alternate exchange keeps it, and the mandatory flag returns it to the publisher.
#
#   rmqtopo simulate examples/unroutable.yaml --exchange users --key user.deleted
version: 1
vhost: unroutable

defaults:
  # One alternate exchange for all. It is never given to itself.
  exchange: {alternate_exchange: unrouted}

exchanges:
  users: {type: topic}
  invoices: {type: direct}
  # Its publisher wants to know at once. An alternate exchange would take the message
  # first, and nothing would be returned.
  commands: {type: direct, alternate_exchange: false}
  # A fanout, because the message keeps the key that matched nothing.
  unrouted: {type: fanout}

queues:
  welcome:
    bindings: [{exchange: users, key: user.created}]
  invoices:
    bindings: [{exchange: invoices, key: issued}]
  resize:
    bindings: [{exchange: commands, key: resize}]
  unrouted:
    bindings: [{exchange: unrouted}]
    alert: {max_messages: 0}

publishers:
  gallery: {exchange: commands, keys: [resize], mandatory: true}

tests:
  - name: an event that nobody wants is kept
    publish: {exchange: users, key: user.deleted}
    expect: {queues: [unrouted]}

  - name: the alternate exchange comes before the return
    publish: {exchange: invoices, key: voided, mandatory: true}
    expect: {publish: accepted, queues: [unrouted]}

  - name: an unknown command is returned
    publish: {exchange: commands, key: rotate, mandatory: true}
    expect: {publish: returned, queues: []}
