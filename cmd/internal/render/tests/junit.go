package tests

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/rmqtopo/rmqtopo/internal/text/display"
)

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitDocument struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	ClassName string        `xml:"classname,attr"`
	File      string        `xml:"file,attr"`
	Line      int           `xml:"line,attr"`
	Failure   *junitProblem `xml:"failure"`
	Error     *junitProblem `xml:"error"`
	Output    string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",cdata"`
}

func (c *junitCounts) add(test junitCase) {
	c.Tests++
	if test.Failure != nil {
		c.Failures++
	}
	if test.Error != nil {
		c.Errors++
	}
}

// JUnit writes a test suite for each vhost of each environment.
func (r Report) JUnit(w io.Writer) error {
	var document junitDocument
	var suite *junitSuite
	for _, result := range r.Results {
		name := result.Vhost
		if result.Environment != "" {
			name = result.Environment + ": " + name
		}
		if suite == nil || suite.Name != name {
			suite = &junitSuite{Name: name}
			document.Suites = append(document.Suites, suite)
		}
		test := junitCase{Name: result.Test.Name, ClassName: name, File: result.Test.Pos.File, Line: result.Test.Pos.Line}
		switch detail := r.detail(result, display.Palette{}); {
		case result.Err != nil:
			test.Error = &junitProblem{result.Err.Error(), detail}
		case !result.Passed():
			first := result.Mismatches[0]
			test.Failure = &junitProblem{fmt.Sprintf("%s: expected %s, got %s", first.Field, first.Expected, first.Got), detail}
		default:
			test.Output = detail
		}
		suite.Cases = append(suite.Cases, test)
		suite.add(test)
		document.add(test)
	}
	text, err := xml.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}
