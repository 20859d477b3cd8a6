package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rmqtopo/rmqtopo/apply"
	renderfindings "github.com/rmqtopo/rmqtopo/cmd/internal/render/findings"
	renderplan "github.com/rmqtopo/rmqtopo/cmd/internal/render/plan"
	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/topology"
)

type applyOptions struct {
	planFlags
	output      string
	savedPlan   string
	yes, noLock bool
	lockTimeout time.Duration
	allow       apply.Allowances
}

func newApplyCommand(s *streams) *cobra.Command {
	var o applyOptions
	command := &cobra.Command{
		Use:   "apply [PATH...]",
		Short: "Make a broker match a topology",
		Long: `Lock the vhost, show the plan, ask once, make the changes and read the broker back.
If a hazard is not allowed by its flag, nothing is changed. After a failure, run it again.`,
		Example: `  rmqtopo apply --url https://rabbit.example.com:15671
  rmqtopo apply --plan release.plan --yes --lock-timeout 5m
  rmqtopo apply --migrate --cancel-consumers
  rmqtopo apply --migrate --disconnect-clients --target 'billing*'
  rmqtopo apply --prune --allow-data-loss orders.old`,
		RunE: func(command *cobra.Command, paths []string) error {
			ctx, stop := o.catchSignals(command, s)
			defer stop()
			return (&applyRun{applyOptions: &o, streams: s, paths: paths}).run(ctx)
		},
	}
	o.add(command)
	addOutputFlag(command, &o.output, formatText, formatJSON)
	flags := command.Flags()
	flags.BoolVarP(&o.yes, "yes", "y", false, "do not ask; needed without a terminal")
	flags.StringVar(&o.savedPlan, "plan", "", "carry out the plan that plan --out saved in this `file`")
	flags.BoolVar(&o.allow.Migrate, "migrate", false, "replace queues and exchanges, keeping their messages and bindings")
	flags.BoolVar(&o.allow.CancelConsumers, "cancel-consumers", false, "replace a queue that has consumers")
	flags.BoolVar(&o.allow.DisconnectClients, "disconnect-clients", false, "keep every other client out of the vhost while a queue is swapped; implies --cancel-consumers")
	flags.StringArrayVar(&o.allow.DataLoss, "allow-data-loss", nil, "allow the messages of this `queue` to be discarded (repeatable)")
	flags.StringArrayVar(&o.allow.Revoke, "allow-revoke", nil, "allow this `user` to lose permissions that it is using (repeatable)")
	flags.DurationVar(&o.lockTimeout, "lock-timeout", 0, "how long to wait for another apply to finish")
	flags.BoolVar(&o.noLock, "no-lock", false, "go without the lock, where only the management port is reachable")
	completeFlag(command, "allow-data-loss", o.input.completeNames(topology.KindQueue))
	return command
}

// catchSignals keeps the process alive for as long as it may have a vhost to open.
func (o *applyOptions) catchSignals(command *cobra.Command, s *streams) (context.Context, context.CancelFunc) {
	// A reader that goes away, such as head, must not end a migration halfway.
	signal.Ignore(syscall.SIGPIPE)
	if !o.allow.DisconnectClients {
		return interruptible(command)
	}
	ctx, stop := untilInterrupted(command)
	cancelNotice := context.AfterFunc(ctx, func() { s.notice("stopping, once the vhost is open to its clients") })
	return ctx, func() {
		cancelNotice()
		stop()
	}
}

// applyRun is one run of the command.
type applyRun struct {
	*applyOptions
	*streams
	paths []string
	// desired is nil with a saved plan, which was linted when it was made.
	desired         *topology.Topology
	shown, approved bool
	linted          planLint
}

// applyOutput is the JSON output of apply.
type applyOutput struct {
	*apply.Result
	Findings []renderfindings.JSONFinding `json:"findings,omitzero"`
}

func (r *applyRun) run(ctx context.Context) error {
	meter := &renderplan.Meter{Out: r.err, Terminal: r.errIsTerminal}
	result, err := r.start(ctx, apply.Options{
		PlanOptions: r.options(), Allow: r.allow, LockTimeout: r.lockTimeout, NoLock: r.noLock,
		Approve: func(plan *apply.Plan) error { return r.approve(ctx, plan) }, Progress: meter.Show,
	})
	meter.Clear()
	if result == nil {
		return showPlanningProblems(r.streams, err)
	}
	if !r.shown {
		err = errors.Join(err, r.show(result.Plan))
	}
	text := renderplan.Text{Out: r.out, Palette: r.outPalette}
	switch {
	case r.output == formatJSON:
		return errors.Join(err, writeJSON(r.out, applyOutput{result, r.linted.json()}))
	case r.approved && err == nil:
		text.Applied(result)
	case r.approved:
		text.Stopped(result)
	}
	return err
}

func (r *applyRun) start(ctx context.Context, options apply.Options) (_ *apply.Result, err error) {
	connection := apply.Connection(r.broker.config())
	if r.savedPlan == "" {
		if r.desired, err = r.input.loadAsked(r.streams, r.paths); err != nil {
			return nil, err
		}
		return apply.Apply(ctx, connection, r.desired, options)
	}
	if len(r.paths) > 0 || r.input.vhost != "" || r.input.environment != "" || len(r.input.variables) > 0 || len(r.targets) > 0 || len(r.input.with) > 0 {
		return nil, errors.New("--plan carries out a saved plan as it is, so it takes no files, --vhost, --env, --var, --with or --target")
	}
	if r.prune {
		r.notice("--prune adds nothing to a saved plan")
	}
	file, err := os.Open(r.savedPlan)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	plan, err := apply.ReadPlan(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.savedPlan, err)
	}
	if len(plan.Unchecked) > 0 {
		r.notice("the account that made the plan could not read " + display.Kinds(plan.Unchecked) + ", so those stay as they are")
	}
	return apply.ApplySaved(ctx, connection, plan, options)
}

// show prints the plan and passes it through the lint gate. With JSON output, which comes
// last, the person who is asked reads the plan on stderr.
func (r *applyRun) show(plan *apply.Plan) error {
	r.shown = true
	to := *r.streams
	if r.output == formatJSON {
		to.out, to.outPalette = &resultWriter{to: r.err}, r.errPalette
	}
	if r.desired != nil {
		r.linted = r.lint(r.streams, r.paths, r.desired, plan)
	}
	if err := writePlanText(&to, plan, r.allow, r.linted.warnings); err != nil {
		return err
	}
	return lintGate(r.streams, plan, r.linted.errors)
}

func (r *applyRun) approve(ctx context.Context, plan *apply.Plan) error {
	if err := r.show(plan); err != nil {
		return err
	}
	if !r.yes {
		question := fmt.Sprintf("\nMake %s on cluster %s?", display.Count(len(plan.Changes), "change"), display.Name(plan.Cluster.Name))
		if err := r.confirm(ctx, question); err != nil {
			return err
		}
	}
	r.approved = true
	return nil
}
