// Package conventions checks the source for what a linter does not: second copies of broker facts,
// and side effects in the headers of statements. It has only tests.
package conventions
