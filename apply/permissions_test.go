package apply_test

import (
	"strings"
	"testing"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
)

func TestAMissingPermissionStopsTheApplyBeforeItStarts(t *testing.T) {
	onBrokers(t, func(s site) {
		s.apply(`exchanges: {theirs: {type: topic}, theirs.old: {type: fanout}, ours.idle: {type: fanout, auto_delete: true}}
queues: {theirs.q: {type: stream}, ours.old: {}, ours.fed: {bindings: [{exchange: theirs, key: k}]}}`)
		s.publish("ours.old", 1)
		const pattern = `^(ours|rmqtopo)\.`
		team := s.through(s.broker.User(s, "policymaker", testbroker.Permissions{Vhost: s.vhost, Configure: pattern, Write: pattern, Read: pattern}))
		before := inventory(s.plan("queues: {x: {}}").Vhosts[0].Before)
		for text, denied := range map[string]string{
			"queues: {ours.a: {}, other: {}}":                                            `create queue other|configure permission on "other"`,
			"exchanges: {ours.a: {type: topic}, other: {type: topic}}":                   `create exchange other|configure permission on "other"`,
			"queues: {ours.a: {dead_letter: {exchange: theirs}}}":                        `create queue ours.a|write permission on "theirs"`,
			"exchanges: {ours.a: {type: topic, alternate_exchange: theirs}}":             `create exchange ours.a|write permission on "theirs"`,
			"queues: {ours.a: {bindings: [{exchange: ours.idle}, {exchange: theirs}]}}":  `create binding theirs -> ours.a|read permission on "theirs"`,
			"queues: {ours.a: {}}\nprune: {only: [theirs.old]}":                          "delete exchange theirs.old",
			"queues: {ours.a: {}}\nprune: {only: [theirs.q]}":                            "delete queue theirs.q",
			"queues: {ours.a: {}, ours.fed: {max_length: 9}}":                            `replace queue ours.fed|read permission on "theirs"`,
			"queues: {ours.a: {}, ours.old: {dead_letter: {exchange: theirs}}}":          `replace queue ours.old|write permission on "theirs"`,
			"queues: {theirs.q: {external: true, bindings: [{exchange: ours.idle}]}}   ": `write permission on "theirs.q"`,
		} {
			_, err := team.try(text, apply.Options{Allow: apply.Allowances{Migrate: true, DataLoss: []string{"theirs.q"}}})
			expectError(s, err, append(strings.Split(denied, "|"), "nothing was changed")...)
		}
		expect(s, "objects", inventory(s.plan("queues: {x: {}}").Vhosts[0].Before), before...)

		team.applyWith(`exchanges: {ours.e: {type: topic, alternate_exchange: ours.dlx}, ours.dlx: {type: fanout}}
queues: {ours.old: {dead_letter: {exchange: ours.dlx}, bindings: [{exchange: ours.e, key: k}]}, ours.new: {type: quorum}}
prune: {only: [ours.idle]}`, apply.Allowances{Migrate: true})
		s.expectDepth("ours.old", 1)
	})
}
