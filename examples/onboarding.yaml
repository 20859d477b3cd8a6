# A new team: its vhost, a user that can do only what its service needs, its queues, and a shovel that
# passes its invoices on to the company's hub.
#
#   export BILLING_PASSWORD=...
#   rmqtopo apply examples/onboarding.yaml
version: 1
vhost:
  name: billing
  description: The billing team
  limits: {max_connections: 200, max_queues: 100}

users:
  billing-service: {password_env: BILLING_PASSWORD, limits: {max_connections: 20}}

permissions:
  billing-service:
    write: ^billing\.events$
    read: ^billing\.work$
    topics:
      billing.events: {write: ^invoice\.}

exchanges:
  billing.events: {type: topic, alternate_exchange: billing.unrouted}
  billing.unrouted: {type: fanout}
  billing.failed: {type: fanout}

queues:
  billing.work:
    type: quorum
    dead_letter: {exchange: billing.failed}
    bindings: [{exchange: billing.events, key: invoice.requested}]
  billing.dead:
    bindings: [{exchange: billing.failed}]
  billing.unrouted:
    bindings: [{exchange: billing.unrouted}]
  # The shovel takes from a queue of ours, so nothing is lost while it is down or being changed.
  billing.outbox:
    bindings: [{exchange: billing.events, key: invoice.sent}]

shovels:
  to-hub:
    from: {queue: billing.outbox}
    to: {vhost: hub, exchange: company.events, key: billing.invoice.sent}

publishers:
  billing-service: {exchange: billing.events, keys: [invoice.requested, invoice.sent], user: billing-service}

tests:
  - name: a sent invoice reaches the hub's ledger
    publish: {exchange: billing.events, key: invoice.sent, user: billing-service}
    expect: {queues: [ledger]}
  - name: the service can send nothing but invoices
    publish: {exchange: billing.events, key: refund.sent, user: billing-service}
    expect: {publish: refused}
---
version: 1
vhost: {name: hub}

exchanges:
  company.events: {type: topic}

queues:
  ledger:
    bindings: [{exchange: company.events, key: "*.invoice.#"}]
