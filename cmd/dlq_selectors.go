package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rmqtopo/rmqtopo/cmd/internal/dlq"
	"github.com/rmqtopo/rmqtopo/internal/text/suggest"
	"github.com/rmqtopo/rmqtopo/internal/text/units"
)

// selectorFlags fill in a filter.
type selectorFlags struct {
	filter       *dlq.Filter
	headers      []string
	since, until string
}

func (f *selectorFlags) add(command *cobra.Command) {
	f.define(command.Flags())
	completeFlag(command, "reason", cobra.FixedCompletions(dlq.Reasons(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *selectorFlags) define(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.filter.Reasons, "reason", nil, "only messages with this `reason` (repeatable): "+strings.Join(dlq.Reasons(), ", "))
	flags.StringArrayVar(&f.filter.From, "from", nil, "only messages that died or failed in this `queue`, or were unroutable at this exchange (repeatable)")
	flags.StringArrayVar(&f.filter.Keys, "key", nil, "only messages whose original routing key matches this topic `pattern` (repeatable)")
	flags.StringArrayVar(&f.headers, "header", nil, "only messages with this header, as `NAME=VALUE` (repeatable)")
	flags.StringArrayVar(&f.filter.Bodies, "body", nil, "only messages whose body contains this `text` (repeatable)")
	flags.StringArrayVar(&f.filter.MessageIDs, "message-id", nil, "only the message with this `id` (repeatable)")
	flags.StringArrayVar(&f.filter.Exceptions, "exception", nil, "only messages whose framework recorded an exception with this `text` (repeatable)")
	flags.StringVar(&f.since, "since", "", "only messages that failed at this `time` or later, as in 2026-12-25T13:00:00Z, or 2h for two hours ago")
	flags.StringVar(&f.until, "until", "", "only messages that failed at this `time` or earlier")
}

// parse refuses the empty values that a script's unset variable gives, which would pick more than was meant.
func (f *selectorFlags) parse(command *cobra.Command, now time.Time) (err error) {
	given := command.Flags().Changed
	switch {
	case given("reason") && len(f.filter.Reasons) == 0:
		return errors.New("--reason needs a reason")
	case slices.Contains(f.filter.Bodies, ""):
		return errors.New("--body needs some text")
	case slices.Contains(f.filter.Exceptions, ""):
		return errors.New("--exception needs some text")
	case slices.Contains(f.filter.MessageIDs, ""):
		return errors.New("--message-id needs an id")
	}
	for i, reason := range f.filter.Reasons {
		f.filter.Reasons[i] = strings.ToLower(reason)
		if !slices.Contains(dlq.Reasons(), f.filter.Reasons[i]) {
			return fmt.Errorf("--reason cannot be %q: %s", reason, suggest.OrList(reason, dlq.Reasons()))
		}
	}
	f.filter.Headers = map[string][]string{}
	for _, header := range f.headers {
		name, value, hasValue := strings.Cut(header, "=")
		if !hasValue || name == "" {
			return fmt.Errorf("--header takes NAME=VALUE, not %q", header)
		}
		f.filter.Headers[name] = append(f.filter.Headers[name], value)
	}
	if given("since") {
		if f.filter.Since, err = parseMoment("--since", f.since, now); err != nil {
			return err
		}
	}
	if given("until") {
		if f.filter.Until, err = parseMoment("--until", f.until, now); err != nil {
			return err
		}
	}
	if given("until") && f.filter.Since.After(f.filter.Until) {
		return errors.New("--since is later than --until, so no message could be picked")
	}
	return nil
}

// momentLayouts without a zone are in UTC, as the times that peek shows are.
var momentLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func parseMoment(flag, text string, now time.Time) (time.Time, error) {
	for _, layout := range momentLayouts {
		if moment, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil && !moment.IsZero() {
			return moment, nil
		}
	}
	// A bare number could be a year, or seconds since 1970.
	if millis, err := units.ParseDuration(text); err == nil && millis >= 0 && strings.Trim(text, "0123456789_ ") != "" {
		return time.UnixMilli(now.UnixMilli() - millis), nil
	}
	return time.Time{}, fmt.Errorf("%s cannot be %q: give a time such as 2026-12-25T13:00:00Z, or how long ago, such as 90m", flag, text)
}
