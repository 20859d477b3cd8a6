package console

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/rmqtopo/rmqtopo/apply"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	renderplan "github.com/rmqtopo/rmqtopo/cmd/internal/render/plan"
	"github.com/rmqtopo/rmqtopo/internal/broker"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

// Review is a plan with what lint finds in it.
type Review struct {
	Plan             *apply.Plan
	Errors, Warnings renderfindings.Report
}

type planView struct {
	Changes []changeView `json:"changes"`
	// The other parts are as the plan command prints them, and "" where it prints nothing.
	Summary string `json:"summary"`
	Fences  string `json:"fences"`
	Routing string `json:"routing"`
	Lint    string `json:"lint"`
	Rest    string `json:"rest"`
	// LosesRoutes is true if some message stops reaching a queue.
	LosesRoutes bool `json:"loses_routes"`
}

type changeView struct {
	Action  apply.Action `json:"action"`
	Subject string       `json:"subject"`
	Fields  []string     `json:"fields"`
	Hazards []hazardView `json:"hazards"`
	// Vhost, Kind and Name are of the object that stands for it on the picture: for a binding, its destination.
	Vhost     string        `json:"vhost"`
	Kind      topology.Kind `json:"kind"`
	Name      string        `json:"name"`
	IsBinding bool          `json:"is_binding"`
}

type hazardView struct {
	Text   string `json:"text"`
	Blocks bool   `json:"blocks"`
}

// plan only reads. The console has no way to apply.
func (c *Console) plan(r *http.Request) (view planView, err error) {
	if c.options.Files == nil {
		return view, errors.New("there is no file to compare with the broker")
	}
	shown, problems := c.current(r.Context())
	if problems != "" {
		return view, errors.New("no plan can be made until the file can be read")
	}
	err = c.withBroker(r.Context(), func(*broker.Writer, *broker.Overview) error {
		review, err := c.options.Files.Plan(r.Context(), shown.topology)
		if err == nil {
			view = describePlan(review)
		}
		return err
	})
	return view, err
}

func describePlan(review Review) planView {
	plan := review.Plan
	printed := func(parts ...func(renderplan.Text, *apply.Plan)) string {
		var text strings.Builder
		for _, part := range parts {
			part(renderplan.Text{Out: &text}, plan)
		}
		return strings.TrimSpace(text.String())
	}
	var lint strings.Builder
	for _, report := range []renderfindings.Report{review.Errors, review.Warnings} {
		if len(report.Findings) > 0 {
			report.Text(&lint, display.Palette{})
		}
	}
	view := planView{
		Changes: []changeView{}, LosesRoutes: plan.LosesRoutes(), Lint: strings.TrimSpace(lint.String()),
		Summary: printed(renderplan.Text.Summary), Fences: printed(renderplan.Text.Fences), Routing: printed(renderplan.Text.Routing),
		Rest: printed(renderplan.Text.Settings, renderplan.Text.Drift, renderplan.Text.Unmanaged),
	}
	for _, change := range plan.Changes {
		view.Changes = append(view.Changes, describeChange(change))
	}
	return view
}

func describeChange(change *apply.Change) changeView {
	view := changeView{
		Action: change.Action, Subject: change.Subject() + renderplan.Traits(change), Fields: []string{}, Hazards: []hazardView{},
		Vhost: change.Vhost, Kind: change.Kind, Name: change.Name, IsBinding: change.Kind == topology.KindBinding,
	}
	if object := cmp.Or(change.After, change.Before); view.IsBinding {
		view.Kind, view.Name = object.DestinationType, object.Destination
	}
	for _, line := range renderplan.FieldLines(change) {
		view.Fields = append(view.Fields, renderplan.Symbol(line.Action)+" "+line.Text)
	}
	for _, h := range change.Hazards {
		view.Hazards = append(view.Hazards, hazardView{strings.TrimPrefix(renderplan.Text{}.Hazard(h), "! "), h.Blocks})
	}
	return view
}
