package topology

import (
	"fmt"
	"strings"
	"testing"
)

func repeated(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestWhatIsSharedCountsTowardsTheLimit(t *testing.T) {
	list, long := "["+repeated(2000, "k%d,")+"]", strings.Repeat("a", 64<<10)
	var doubling string
	for name := "p"; len(name) < 40; name += "p" {
		doubling += fmt.Sprintf(", %[1]sp: ['${%[1]s}', '${%[1]s}']", name)
	}
	for name, text := range map[string]string{
		"a list in the defaults":  "defaults: {queue: {arguments: {a: " + list + "}}}\nqueues: {" + repeated(2000, "q%d: {},") + "}",
		"a list in a binding":     "queues: {q: {bindings: [{exchange: x, headers: {a: " + list + "}, keys: " + list + "}]}}",
		"a binding's exchange":    "queues: {q: {bindings: [{exchange: " + long + ", keys: " + list + "}]}}",
		"a template":              "templates: {t: {queues: {'${name}': {arguments: {a: " + list + "}}}}}\nuse: {t: {" + repeated(2000, "q%d: {},") + "}}",
		"a part that is not read": "templates: {t: {queues: {'${name}': {unknown: " + list + "}}}}\nuse: {t: {" + repeated(2000, "q%d: {},") + "}}",
		"defaults that double":    "templates: {t: {params: {p: [a]" + doubling + "}}}\nuse: {t: {q: }}",
		"a variable":              "vhost: " + strings.Repeat("${LONG}", 2000),
	} {
		_, err := Parse("t.yaml", []byte(text), Options{Variable: func(string) string { return long }})
		if err == nil || !strings.Contains(err.Error(), "add more than") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestALongNameIsRefusedOnce(t *testing.T) {
	problems := problemsOf(t, "queues: {q: {arguments: {? "+strings.Repeat("a", maxEntryName+1)+": [~, ~]}}}")
	if len(problems) != 1 || !strings.Contains(problems[0].Message, "over the limit") {
		t.Errorf("got %d problems: %.200v", len(problems), problems)
	}
}

func TestProblemsOnOneLongLineAreCutShortAndSaySo(t *testing.T) {
	problems := problemsOf(t, "queues: {q: {arguments: {"+repeated(2*maxProblems, "é%d: ~, ")+"}}}")
	if last := problems[len(problems)-1]; len(problems) != maxProblems+1 || !strings.Contains(last.Message, "too many problems") {
		t.Errorf("got %d problems, the last %v", len(problems), last)
	}
	if before, value, after := problems[500].Pos.Excerpt(6); before != "...é500: " || value != "~" || after != ", é501..." {
		t.Errorf("got %q %q %q", before, value, after)
	}
}

func TestPlacesAmongManyArguments(t *testing.T) {
	const count = 3 * scannedPlaces
	text := "defaults:\n  queue:\n    arguments:\n" + repeated(count, "      a%d: 1\n") +
		"queues:\n  own:\n    arguments:\n" + repeated(count, "      a%d: 2\n") + "  plain: {}\n"
	queues := mustParse(t, text).Vhosts[0].Queues
	for i := range count {
		name := fmt.Sprint("a", i)
		if own, plain := queues[0].At("arguments", name).Line, queues[1].At("arguments", name).Line; own != count+7+i || plain != 4+i {
			t.Fatalf("%s is on lines %d and %d", name, own, plain)
		}
	}
	twice := "queues: {q: {message_ttl: 1s, arguments: {" + repeated(count, "a%d: 1, ") + "x-message-ttl: 1}}}"
	if got := problemsOf(t, twice).Error(); !strings.Contains(got, "declared twice") {
		t.Errorf("got %s", got)
	}
}
