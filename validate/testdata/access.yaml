exchanges:
  events: {type: topic}
  events.internal: {type: fanout}
queues:
  jobs: {bindings: [{exchange: events, key: '#'}, {exchange: events.internal}]}
users:
  app: {password_env: UNSET_VARIABLE}
  by-name: {password_file: no-such-file}
  wide: {password: hunter2} # want warning password-in-file
  with-default: {password: '${UNSET_VARIABLE:-hunter2}'} # want warning password-in-file
  outsider: {external: true}
  unhashed: {password_hash: hunter2} # want error setting-invalid /none of the broker's hashes/
permissions:
  app: {write: ^events$, topics: {events: {write: '^(order|{username})\.'}}}
  by-name: {write: ^jobs$}
  with-default:
    topics:
      event: {write: ^a$} # want warning topic-permission-idle /did you mean "events"/
      events.internal: {write: ^a$} # want warning topic-permission-idle /fanout/
      made-by-an-application: {write: ^a$} # want info topic-permission-idle
      amq.direct: {write: .*, read: .*}
  wide: {write: events} # want warning permission-broad /events.internal/
  outsider: {read: '*'} # want error setting-invalid /not a glob/
  ap: {read: ^jobs$} # want error user-undeclared /declare it/
  unhashd: {read: ^jobs$} # want error user-undeclared /did you mean "unhashed"/
publishers:
  sound: {exchange: events, keys: [order.*, app.started], user: app}
  wrong-key: {exchange: events, key: refund.sent, user: app} # want error publish-denied /topic permission/
  some-keys: {exchange: events, key: '*.sent', user: app} # want warning publish-denied
  wrong-exchange: {exchange: events.internal, key: k, user: app} # want error publish-denied /does not match events.internal/
  by-name: {exchange: "", key: jobs, user: by-name} # want error publish-denied /amq.default/
  unknown: {exchange: events, key: k, user: nobody} # want error user-undeclared
