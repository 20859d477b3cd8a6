package topology

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/rmqtopo/rmqtopo/internal/facts"
)

// Version is a RabbitMQ release or, without a patch number, the newest release of a series.
type Version struct {
	Major, Minor int
	patch        int
	hasPatch     bool
}

// DefaultVersion returns the series whose rules apply when none is named.
func DefaultVersion() Version { return Version{Major: 4, Minor: 2} }

var versionForm = regexp.MustCompile(`^v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,4}))?(?:[-+~.].*)?$`)

// ParseVersion reads "4.2", "3.13.7" or "4.3.0-rc.1". It takes any release;
// [Version.Supported] says whether its rules are known.
func ParseVersion(text string) (Version, error) {
	parts := versionForm.FindStringSubmatch(text)
	if parts == nil {
		return Version{}, fmt.Errorf("%q is not a RabbitMQ version such as 4.2 or 3.13", text)
	}
	var v Version
	// The pattern admits only short runs of digits, and an absent patch reads as 0.
	v.Major, _ = strconv.Atoi(parts[1])
	v.Minor, _ = strconv.Atoi(parts[2])
	v.patch, _ = strconv.Atoi(parts[3])
	v.hasPatch = parts[3] != ""
	return v, nil
}

// Supported reports whether the rules of this series are known.
func (v Version) Supported() bool { return facts.IsSupported(v) }

// AtLeast reports whether v is of that series or a later one.
func (v Version) AtLeast(major, minor int) bool {
	return v.Major > major || v.Major == major && v.Minor >= minor
}

// Patch returns the third number of the release, if it has one.
func (v Version) Patch() (number int, known bool) { return v.patch, v.hasPatch }

func (v Version) series() Version { return Version{Major: v.Major, Minor: v.Minor} }

func (v Version) String() string {
	if v.hasPatch {
		return fmt.Sprintf("%d.%d.%d", v.Major, v.Minor, v.patch)
	}
	return fmt.Sprintf("%d.%d", v.Major, v.Minor)
}
