// Package hazard is what a plan can warn of or refuse: the one type for it, the flags that allow
// it, and the catalog of codes with their documentation. The checks are in apply and migrate.
package hazard

import (
	"slices"
	"strings"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
	"github.com/rmqtopo/rmqtopo/internal/text/group"
)

// Package apply exports Hazard and Allowances under its own names. So they have no methods,
// and their fields are released.

// Hazard is a consequence of a change that its reviewer should know.
type Hazard struct {
	// Code is stable; docs/hazards.md lists them.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Blocks is false for a warning.
	Blocks bool `json:"blocks"`
	// Flag lifts the block: "--migrate", "--cancel-consumers", "--disconnect-clients", or "--allow-data-loss"
	// for Queue, which may also name an exchange or a shovel. It is empty if nothing does.
	// Whatever Flag is, accepting the loss of a Queue's messages lifts it too.
	Flag  string `json:"flag,omitempty"`
	Queue string `json:"queue,omitempty"`
	// User goes with the flag "--allow-revoke".
	User string `json:"user,omitempty"`
}

// Allowances lift the hazards that block.
type Allowances struct {
	// Migrate allows queues and exchanges to be replaced.
	Migrate bool
	// CancelConsumers allows a queue to be replaced under its consumers.
	CancelConsumers bool
	// DataLoss names the queues whose messages may be discarded.
	DataLoss []string
	// DisconnectClients keeps every other client out of the vhost while queues are swapped. It implies CancelConsumers.
	DisconnectClients bool
	// Revoke names the users that may lose permissions which they are using.
	Revoke []string
}

// The flags. The last two take a name.
const (
	MigrateFlag         = "--migrate"
	CancelConsumersFlag = "--cancel-consumers"
	DisconnectFlag      = "--disconnect-clients"
	DataLossFlag        = "--allow-data-loss"
	RevokeFlag          = "--allow-revoke"
)

// MayLose reports whether the user has accepted the loss of that object's messages.
func MayLose(allowed Allowances, name string) bool { return slices.Contains(allowed.DataLoss, name) }

// MayCancel reports whether a queue may be replaced under its consumers.
func MayCancel(allowed Allowances) bool { return allowed.CancelConsumers || allowed.DisconnectClients }

// AllowedBy spells the flag in force that lifts the hazard, or is "".
func AllowedBy(allowed Allowances, h Hazard) string {
	switch {
	case h.Flag == MigrateFlag && allowed.Migrate, h.Flag == CancelConsumersFlag && allowed.CancelConsumers:
		return h.Flag
	case (h.Flag == DisconnectFlag || h.Flag == CancelConsumersFlag) && allowed.DisconnectClients:
		return DisconnectFlag
	case (h.Flag == DisconnectFlag || h.Flag == DataLossFlag) && MayLose(allowed, h.Queue):
		return AllowLoss(h.Queue)
	case h.Flag == RevokeFlag && slices.Contains(allowed.Revoke, h.User):
		return Spell(h)
	}
	return ""
}

// Permits reports whether work may go ahead in spite of the hazard.
func Permits(allowed Allowances, h Hazard) bool { return !h.Blocks || AllowedBy(allowed, h) != "" }

// Blockers returns the hazards that are not permitted.
func Blockers(allowed Allowances, hazards []Hazard) (blockers []Hazard) {
	for _, h := range hazards {
		if !Permits(allowed, h) {
			blockers = append(blockers, h)
		}
	}
	return blockers
}

// AllowLoss spells the flag that accepts the loss of an object's messages, ready for a shell.
func AllowLoss(name string) string { return DataLossFlag + " " + display.ShellWord(name) }

// Spell returns the flag that lifts a hazard, ready for a shell.
func Spell(h Hazard) string {
	switch h.Flag {
	case DataLossFlag:
		return AllowLoss(h.Queue)
	case RevokeFlag:
		return RevokeFlag + " " + display.ShellWord(h.User)
	}
	return h.Flag
}

// FlagsFor returns the flags that lift the blockers, each once. It is false if no flag lifts one of them.
func FlagsFor(blockers []Hazard) (flags string, possible bool) {
	spelt := group.Names(blockers, Spell)
	if slices.Contains(spelt, "") {
		return "", false
	}
	if slices.Contains(spelt, DisconnectFlag) {
		spelt = slices.DeleteFunc(spelt, func(flag string) bool { return flag == CancelConsumersFlag })
	}
	return strings.Join(spelt, " "), true
}
