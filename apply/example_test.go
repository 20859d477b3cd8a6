package apply_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rmqtopo/rmqtopo/apply"
	"github.com/rmqtopo/rmqtopo/topology"
)

func ExampleDiff() {
	old, _ := topology.Parse("old.yaml", []byte("version: 1\nqueues: {orders: {}}"), topology.Options{})
	updated, _ := topology.Parse("new.yaml", []byte("version: 1\nqueues: {orders: {message_ttl: 1m}}"), topology.Options{})

	plan := apply.Diff(old, updated)
	for _, change := range plan.Changes {
		fmt.Println(change.Action, change.Subject())
	}
	for _, hazard := range plan.Blockers(apply.Allowances{}) {
		fmt.Println(hazard.Flag, hazard.Message)
	}
	// Output:
	// replace queue orders
	// --migrate x-message-ttl cannot change in place, so the queue must be replaced; a policy could make this change in place
}

func ExampleApply() {
	desired, err := topology.Load([]string{"rmqtopo.yaml"}, topology.Options{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := apply.Apply(context.Background(), apply.Connection{URL: os.Getenv("RMQTOPO_URL")}, desired, apply.Options{
		Allow: apply.Allowances{Migrate: true},
		Approve: func(plan *apply.Plan) error {
			fmt.Println(len(plan.Changes), "changes on", plan.Cluster.Name)
			return nil
		},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(result.Done), "made")
}
