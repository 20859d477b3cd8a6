package console

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/rmqtopo/rmqtopo/internal/facts"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbroker"
	"github.com/rmqtopo/rmqtopo/internal/testing/testbrowser"
)

func TestMain(m *testing.M) { os.Exit(testbroker.RunWaitingTestsBy(m, 3)) }

// stage is a folder with a topology file, and perhaps a vhost on a real broker.
type stage struct {
	*testing.T
	folder, vhost string
	environment   []string
	broker        *testbroker.Broker
	channel       *amqp.Channel
}

func (s *stage) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// offline has no broker in its environment.
func offline(t *testing.T, yaml string) *stage {
	t.Parallel()
	s := &stage{T: t, folder: t.TempDir(), vhost: "shop", environment: []string{"PATH=" + os.Getenv("PATH")}}
	s.save(yaml)
	return s
}

// onBrokers applies the topology first.
func onBrokers(t *testing.T, yaml string, test func(*stage)) {
	testbroker.EachParallel(t, func(t *testing.T, b *testbroker.Broker) {
		s := &stage{T: t, folder: t.TempDir(), vhost: b.Vhost(t), environment: b.Env(), broker: b}
		s.save(yaml)
		s.run("apply", "--yes", "--skip-lint")
		s.channel = b.Channel(t, s.vhost)
		test(s)
	})
}

func (s *stage) save(yaml string) {
	s.check(os.WriteFile(filepath.Join(s.folder, "rmqtopo.yaml"), []byte("vhost: "+s.vhost+"\n"+yaml), 0o600))
}

func (s *stage) command(arguments ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), testbroker.Binary(s), arguments...)
	command.Dir, command.Env = s.folder, s.environment
	return command
}

func (s *stage) run(arguments ...string) string {
	s.Helper()
	printed, err := s.command(arguments...).CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %v\n%s", arguments, err, printed)
	}
	return string(printed)
}

// running is a console that has printed its address.
type running struct {
	*stage
	process              *exec.Cmd
	address, root, token string
}

func (s *stage) start(flags ...string) *running {
	s.Helper()
	r := &running{stage: s, process: s.command(append([]string{"ui", "--vhost", s.vhost}, flags...)...)}
	log, err := os.Create(filepath.Join(s.folder, "log"))
	s.check(err)
	defer log.Close()
	r.process.Stderr = log
	stdout, err := r.process.StdoutPipe()
	s.check(err)
	s.check(r.process.Start())
	s.Cleanup(func() { _ = r.process.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		s.Fatalf("no address: %v\n%s", err, r.log())
	}
	r.address = strings.TrimSpace(line)
	r.root, r.token, _ = strings.Cut(r.address, "/?token=")
	return r
}

func (r *running) log() string {
	text, _ := os.ReadFile(filepath.Join(r.folder, "log"))
	return string(text)
}

func (r *running) open() *testbrowser.Tab { return testbrowser.Start(r.T).Open(r.T, r.address) }

// request has the token unless change takes it away.
func (r *running) request(method, path, body string, change func(*http.Request)) (status int, text string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), method, r.root+path, strings.NewReader(body))
	r.check(err)
	request.Header.Set("Authorization", "Bearer "+r.token)
	if change != nil {
		change(request)
	}
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	r.check(err)
	return response.StatusCode, string(content)
}

// job posts the body, and waits for the end of the job that this starts. A refusal is given as the job's error.
func (r *running) job(path string, body any) (view jobView) {
	r.Helper()
	encoded, err := json.Marshal(body)
	r.check(err)
	_, text := r.request(http.MethodPost, path, string(encoded), nil)
	testbroker.Eventually(r, "the end of the job", func() bool {
		answer := reply[jobView]{Result: &view}
		r.check(json.Unmarshal([]byte(text), &answer))
		view.Error = cmp.Or(answer.Error, view.Error)
		if view.Running {
			_, text = r.request(http.MethodGet, "/api/jobs/"+view.ID, "", nil)
		}
		return !view.Running
	})
	return view
}

func (s *stage) contains(text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("want %q in:\n%.2000s", part, text)
		}
	}
}

// fill gives the queue dead letters from work. Every hundredth has expired, and the others were rejected.
func (s *stage) fill(queue string, count int) {
	for i := range count {
		reason := "rejected"
		if i%100 == 99 {
			reason = "expired"
		}
		death := amqp.Table{"queue": "work", "reason": reason, "count": int64(1), "time": time.Now(), "exchange": "", "routing-keys": []any{"work"}}
		s.check(s.channel.Publish("", queue, false, false, amqp.Publishing{
			MessageId: fmt.Sprint("order-", i), Body: fmt.Appendf(nil, `{"order":%d,"total":12345678901234567890}`, i),
			Headers: amqp.Table{"order": int32(i), facts.DeathsHeader: []any{death}},
		}))
	}
	s.awaitDepth(queue, count)
}

func (s *stage) depth(queue string) int {
	state, err := s.channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	s.check(err)
	return state.Messages
}

func (s *stage) awaitDepth(queue string, count int) {
	s.Helper()
	testbroker.Eventually(s, fmt.Sprint(count, " messages in ", queue), func() bool { return s.depth(queue) == count })
}

func (s *stage) head(queue string) amqp.Delivery {
	s.Helper()
	delivery, found, err := s.channel.Get(queue, true)
	if !found {
		s.Fatalf("%s is empty: %v", queue, err)
	}
	return delivery
}
