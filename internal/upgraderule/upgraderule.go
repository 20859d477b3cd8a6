// Package upgraderule names the rules of upgrade-check. Lint needs the names too, as a file may silence them.
package upgraderule

// The rules.
const (
	Mirroring     = "upgrade-mirroring"
	DeliveryLimit = "upgrade-delivery-limit"
	Setting       = "upgrade-setting"
	Behaviour     = "upgrade-behaviour"
	Path          = "upgrade-path"
	Blocked       = "upgrade-blocked"
	Unchecked     = "upgrade-unchecked"
)

// Names lists them all.
func Names() []string {
	return []string{Mirroring, DeliveryLimit, Setting, Behaviour, Path, Blocked, Unchecked}
}
