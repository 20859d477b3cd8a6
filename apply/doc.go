// Package apply compares a topology with a broker, and makes the broker match it without
// losing a message that was not named for deletion.
//
// [NewPlan] only reads. [Apply] locks each vhost, plans, asks for approval, carries the plan
// out and reads the broker back. [Plan.Save], [ReadPlan] and [ApplySaved] do the same for a
// plan that was reviewed earlier. [Diff] compares two topologies with no broker.
//
// Nothing here lints: run package validate first.
package apply
