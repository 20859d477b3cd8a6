vhost: shop
queues:
  orders: {bindings: [{exchange: amq.fanout}]}
  billing: {dead_letter: {queue: dead}}
  dead: {}
shovels:
  relay: {from: {queue: orders}, to: {queue: billing}}
  out: {from: {exchange: amq.fanout, key: any}, to: {vhost: hub, queue: round}}
---
vhost: hub
queues:
  round: {}
shovels:
  relay: {from: {queue: round}, to: {queue: round}} # want error shovel-loop
