package topology

import (
	"fmt"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

const renamedFromField = "renamed_from"

func (r *reader) readRenamedFrom(e entry, queue *Queue) {
	if r.optsOut(e) {
		return
	}
	queue.RenamedFrom = r.name(e)
	queue.remark(renamedFromField, r.pos(e.value))
	if queue.RenamedFrom == "" || facts.IsOwnName(queue.RenamedFrom) {
		r.fail(e.key, "renamed_from must name one of your queues", "write the name that the queue has on the broker")
	}
}

// checkRenames sees that each old name is given up, and by one queue only.
func (b *vhostBuilder) checkRenames() {
	successors := map[string]*Queue{}
	for _, queue := range b.Queues {
		old := queue.RenamedFrom
		if old == "" {
			continue
		}
		problem := Problem{Rule: ruleSchema, Pos: queue.At(renamedFromField)}
		declared, isDeclared := b.named[objectName{KindQueue, old}]
		switch first := successors[old]; {
		case isDeclared:
			problem.Message = fmt.Sprintf("queue %q is renamed from %q, which is still declared at %s", queue.Name, old, declared.pos)
			problem.Fix, problem.Related = "remove that declaration, or renamed_from", declared.pos
		case first != nil:
			problem.Message = fmt.Sprintf("queues %q and %q are both renamed from %q", first.Name, queue.Name, old)
			problem.Fix, problem.Related = "its messages can move to only one; keep renamed_from there", first.At(renamedFromField)
		default:
			successors[old] = queue
			continue
		}
		b.loader.report(problem)
	}
}
