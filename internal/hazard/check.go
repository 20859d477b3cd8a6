package hazard

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

// Check finds hazards of one type in some evidence. It changes nothing, and sees no other check's result.
type Check[Evidence any] struct {
	Type *Type
	Find func(Evidence, *Report)
}

// Report collects what one check finds.
type Report struct {
	of      *Type
	hazards []Hazard
}

// Warn adds a hazard that does not block.
func (r *Report) Warn(format string, values ...any) {
	r.hazards = append(r.hazards, Hazard{Code: r.of.Code, Message: fmt.Sprintf(format, values...)})
}

// Block adds a hazard that only its type's flag lifts, if that has one.
func (r *Report) Block(format string, values ...any) {
	r.hazards = append(r.hazards, Hazard{Code: r.of.Code, Message: fmt.Sprintf(format, values...), Blocks: true, Flag: r.of.Flag})
}

// BlockLoss adds a hazard that is lifted by its type's flag, or by accepting the loss of the named object's messages.
func (r *Report) BlockLoss(name, format string, values ...any) {
	r.hazards = append(r.hazards, Hazard{Code: r.of.Code, Message: fmt.Sprintf(format, values...), Blocks: true, Flag: r.of.Flag, Queue: name})
}

// BlockRevoke adds a hazard that is lifted by accepting that the user loses what it is using.
func (r *Report) BlockRevoke(user, format string, values ...any) {
	r.hazards = append(r.hazards, Hazard{Code: r.of.Code, Message: fmt.Sprintf(format, values...), Blocks: true, Flag: r.of.Flag, User: user})
}

// Run returns what the checks find, as [Ordered] has it.
func Run[Evidence any](checks []Check[Evidence], evidence Evidence) []Hazard {
	var report Report
	for _, check := range checks {
		report.of = check.Type
		check.Find(evidence, &report)
	}
	return Ordered(report.hazards)
}

// Ordered puts hazards in the order of the catalog, each once. A tie between policies can find one several times.
func Ordered(hazards []Hazard) []Hazard {
	ordered := []Hazard{}
	for _, repeats := range group.By(hazards, func(h Hazard) Hazard { return h }) {
		ordered = append(ordered, repeats[0])
	}
	slices.SortStableFunc(ordered, func(a, b Hazard) int { return cmp.Compare(position(a.Code), position(b.Code)) })
	return ordered
}
