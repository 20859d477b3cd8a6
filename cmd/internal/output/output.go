// Package output has what the JSON results of all commands share.
package output

// FormatVersion is the format_version of every result but a plan, which has that of package apply.
const FormatVersion = 1
